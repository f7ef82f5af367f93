// The hardware's page tables, and the kernel's half of them.
#pragma once

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"

namespace paging {

inline constexpr u64 kPresent = 1 << 0, kWritable = 1 << 1, kUser = 1 << 2, kAccessed = 1 << 5,
                     kDirty = 1 << 6, kLarge = 1 << 7, kGlobal = 1 << 8, kNoExecute = u64{1} << 63;
inline constexpr u64 kKernelData = kPresent | kWritable | kAccessed | kDirty | kNoExecute;
inline constexpr u64 kAddressMask = 0x000f'ffff'ffff'f000;
inline constexpr unsigned kIndexBits = 9, kEntries = 1 << kIndexBits, kLevels = 4;
inline constexpr u64 kLargePageSize = kPageSize << kIndexBits;

// Level 0 holds the entries for pages.
constexpr unsigned index(u64 address, unsigned level) {
  return address >> (kPageShift + level * kIndexBits) & (kEntries - 1);
}

// The physical address of a root table that has no user half.
u64 kernel_root();
// Copies the kernel's few entries, which never change after boot, into a zeroed root table.
// Returns a mask of the cache lines that it wrote.
u64 add_kernel_half(void* table);

// The kernel's entry for an address at some level. Missing tables on the way come from
// `new_table`, as physical addresses of zeroed pages. Null if that gives zero.
u64* kernel_entry(u64 address, unsigned level, u64 (*new_table)());

// For boot. The first maps the kernel's image, beside the direct map, and loads the result.
void build_kernel_half(u64 (*new_table)());
void map_large(u64 address, u64 physical, u64 (*new_table)());

}  // namespace paging
