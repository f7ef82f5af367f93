#include "kernel/sync/spinlock.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/sync/wait_statistics.hh"

namespace {

// A core waits for one lock at a time, so it needs only one place in line.
struct alignas(kCacheLine) Waiter {
  std::atomic<Waiter*> next;
  std::atomic<bool> first;
};
PER_CORE PerCore<Waiter> waiter;

}  // namespace

[[gnu::noinline]] void SpinLock::wait_and_lock() {
  MeasuredWait measured;
  Waiter& self = *waiter;
  self.next.store(nullptr, relaxed);
  self.first.store(false, relaxed);

  u16 ticket = this_core() + 1;
  if (u16 ahead = last_waiter_.exchange(ticket)) {
    waiter.on(ahead - 1).next.store(&self, release);
    while (!self.first.load(acquire)) relax();  // pairs with the last line, on the core ahead
  }
  while (held() || held_.exchange(true, acquire)) relax();  // pairs with unlock()

  if (last_waiter_.compare_exchange_strong(ticket, 0)) return;
  while (!self.next.load(acquire)) relax();  // pairs with the store above, on the core behind
  self.next.load(relaxed)->first.store(true, release);
}
