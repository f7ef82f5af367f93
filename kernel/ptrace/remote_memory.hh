// Reading and writing a debugged process's memory.
#pragma once

#include "kernel/syscall/retry.hh"
#include "vm/space/forced_access.hh"

// copy_by_force(), for a caller that can wait for pages that are not loaded.
inline Result<> access_by_force(AddressSpace& space, Access access, u64 address,
                                std::span<u8> bytes) {
  return with_retry([&] {
    space.await_fork();
    return copy_by_force(space, access, address, bytes);
  });
}
