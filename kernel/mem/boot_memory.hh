// Memory, from the boot loader's map of it to the allocators.
#pragma once

#include "kernel/lib/base.hh"

// The first builds the kernel's page tables. The second, which needs the topology, fills the pools.
void map_memory();
void start_allocators();
// Between the two: the physical address of a zeroed page.
u64 allocate_boot_table();

// Memory below 4 GiB and RAM are mapped already. This is for a device that lies higher, at boot.
void map_device(u64 start, u64 end);

// Either is null if memory is out.
struct CoreMemory {
  void* variables;  // zeroed
  void* stack_top;
};
CoreMemory allocate_core_memory(unsigned node, size_t variables_size);

// Frees the initramfs, from its start up to this offset.
void release_initramfs(size_t bytes);
