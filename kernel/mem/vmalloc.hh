// Memory that is contiguous only in the kernel's address space, and so can be had however the free
// pages are scattered. Both calls take a global lock, and physical_address() does not apply.
#pragma once

#include "kernel/lib/base.hh"

inline constexpr size_t kVmallocPages = size_t{1} << 24;  // of address space

// Null if memory is out. The page below the first is unmapped.
u8* vmalloc(size_t pages);
void vfree(void* start);
