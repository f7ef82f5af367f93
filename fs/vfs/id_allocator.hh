// Small numbers that are reused, for mounts and for the devices that file systems appear to be on.
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/sync/spinlock.hh"

class IdAllocator {
 public:
  // The lowest that is free, from one up. ENOSPC if there is none.
  Result<u32> allocate() {
    auto taken = taken_.lock();
    auto* word = std::ranges::find_if(*taken, [](u64 bits) { return ~bits != 0; });
    if (word == taken->end()) return Error(ENOSPC);
    unsigned bit = std::countr_one(*word);
    *word |= u64{1} << bit;
    return static_cast<u32>((word - taken->begin()) * 64 + bit + 1);
  }
  // Zero stands for none.
  void free(u32 id) {
    if (id != 0) (*taken_.lock())[(id - 1) / 64] &= ~(u64{1} << (id - 1) % 64);
  }

 private:
  static constexpr u32 kIds = 1 << 17;
  Guarded<std::array<u64, kIds / 64>> taken_;
};
