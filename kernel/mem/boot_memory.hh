// Memory, from the boot loader's map of it to the allocators.
#pragma once

#include "kernel/boot/smp.hh"

// The first builds the kernel's page tables. The second, which needs the topology, fills the pools.
void map_memory();
void start_allocators();

// Memory below 4 GiB and RAM are mapped already. This is for a device that lies higher, at boot.
void map_device(u64 start, u64 end);

CoreMemory allocate_core_memory(unsigned node, size_t variables_size);

// Frees the initramfs, from its start up to this offset.
void release_initramfs(size_t bytes);
