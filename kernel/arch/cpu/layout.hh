// The virtual address space. Assembly files and the linker script include this too.
#pragma once

#define DIRECT_MAP_BASE 0xffff800000000000
#define PAGE_ARRAY_BASE 0xffffc00000000000
#define VMALLOC_BASE 0xffffe00000000000
#define KERNEL_IMAGE_BASE 0xffffffff80000000

// The last page stays unmapped, so that no instruction can end at a non-canonical address.
#define USER_LIMIT 0x00007ffffffff000

#define KERNEL_CODE_SELECTOR 0x10
#define KERNEL_DATA_SELECTOR 0x18
#define USER_DATA_SELECTOR 0x2b
#define USER_CODE_SELECTOR 0x33
#define CORE_NUMBER_SELECTOR 0x3b  // its limit is the core's number, for the vDSO
#define TASK_STATE_SELECTOR 0x40

#define SYSCALL_TABLE_SIZE 1088

#ifndef __ASSEMBLER__
#include "kernel/lib/base.hh"

template <class T = void>
T* at_physical(u64 address) {
  return reinterpret_cast<T*>(DIRECT_MAP_BASE + address);
}
inline u64 physical_address(const void* direct) {
  return reinterpret_cast<u64>(direct) - DIRECT_MAP_BASE;
}
inline bool is_in_direct_map(const void* address) {
  return physical_address(address) < PAGE_ARRAY_BASE - DIRECT_MAP_BASE;
}
#endif
