// Structures that grow from one version of Linux to the next, and so come with their size.
#pragma once

#include "kernel/arch/mmu/user.hh"

// Fields beyond `size` stay as they are. E2BIG unless every byte beyond the structure is zero.
template <class T>
Result<> read_extensible(T& to, UserIn<u8> from, size_t size) {
  for (size_t at = sizeof to; at < size; at++) {
    if (TRY((from + at).load())) return Error(E2BIG);
  }
  return from.read(reinterpret_cast<u8*>(&to), std::min(size, sizeof to));
}
