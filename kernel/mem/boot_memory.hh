// Memory, from the boot loader's map of it to the allocators.
#pragma once

#include "kernel/lib/base.hh"

// The first builds the kernel's page tables. The second, which needs the topology, fills the pools.
void map_memory();
void start_allocators();

// Either is null if memory is out.
struct CoreMemory {
  void* variables;  // zeroed
  void* stack_top;
};
CoreMemory allocate_core_memory(unsigned node, size_t variables_size);

// Frees the initramfs, from its start up to this offset.
void release_initramfs(size_t bytes);
