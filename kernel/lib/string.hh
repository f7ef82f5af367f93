// The C library's memory routines, which the compiler also calls by itself.
#pragma once

#include "kernel/lib/base.hh"

// -ffreestanding turns off the compiler's knowledge of these; the builtins keep it.
inline void copy_bytes(void* to, const void* from, size_t size) {
  __builtin_memcpy(to, from, size);
}
inline void move_bytes(void* to, const void* from, size_t size) {
  __builtin_memmove(to, from, size);
}
inline void zero_bytes(void* to, size_t size) { __builtin_memset(to, 0, size); }

// Reads a T from bytes of any alignment.
template <class T>
T load_unaligned(const void* from) {
  T value;
  copy_bytes(&value, from, sizeof value);
  return value;
}
