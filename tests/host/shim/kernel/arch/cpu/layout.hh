// Stands in for the kernel's header of the same name. A page is a block of the host's heap, where
// the sanitizers watch it, and its Page is only a name for it that must not be dereferenced.
#pragma once

#include "kernel/lib/base.hh"

#define USER_LIMIT 0x00007ffffffff000
#define PAGE_ARRAY_BASE 0x4000000000000000

template <class T = void>
T* at_physical(u64 address) {
  return reinterpret_cast<T*>(address);
}
inline u64 physical_address(const void* direct) { return reinterpret_cast<u64>(direct); }
