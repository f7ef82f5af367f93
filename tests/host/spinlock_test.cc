// The queueing spin lock.
#include "kernel/sync/spinlock.hh"

#include "tests/host/harness.hh"

TEST(spin_lock_excludes) {
  constexpr u64 kRounds = 5000;
  Guarded<u64> outer, inner;
  on_every_core([&] {
    for (u64 round = 0; round < kRounds; round++) {
      ++*inner.lock();
      auto count = outer.lock();
      u64 seen = *count;
      dawdle();
      ++*inner.lock();
      *count = seen + 1;
    }
  });
  CHECK(*outer.lock() == kCores * kRounds && *inner.lock() == 2 * kCores * kRounds);
}
