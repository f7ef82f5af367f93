// Condition variables whose mutex is a PI futex.
//
// A sleeper brings a Locker with it. Its waker puts that in line for the mutex, so the sleeper
// wakes only once it has the mutex, and lends its rank to the owner meanwhile. Sleepers have a
// table of their own, since no other call may wake them.
#include "kernel/futex/locker.hh"
#include "kernel/sched/real_time.hh"

namespace {

constexpr unsigned kTableBits = 10;

struct Sleeper {
  Futex::Key key;
  Locker locker;
  u8 rank = current_thread().rank;
  bool is_requeued = false;  // under the bucket's lock
  ListLink<Sleeper> link;
};

struct alignas(kCacheLine) SleeperBucket {
  Guarded<List<Sleeper, &Sleeper::link>> sleepers;
};
constinit std::array<SleeperBucket, 1 << kTableBits> buckets;

}  // namespace

[[gnu::noinline]] Result<> Futex::wait_then_lock(u32 expected, const Futex& target,
                                                 Deadline deadline) const {
  if (key_ == target.key_) return Error(EINVAL);
  auto& home = buckets[hash(kTableBits)].sleepers;
  Sleeper self{key_, Locker(target)};
  {
    auto sleepers = home.lock();
    TRY(compare(expected));
    line_up(*sleepers, &self, [](const Sleeper& one) { return one.rank; });
  }
  Result<> slept = sleep_for_condition([&] { return self.locker.is_needed(); }, deadline);
  if (auto sleepers = home.lock(); !self.is_requeued) {
    sleepers->remove(&self);
    return Error(slept ? EAGAIN : slept.error() == ERESTARTSYS ? ERESTARTNOINTR : slept.error());
  }
  // To start again would be to wait for a second signal of the condition.
  Result<> locked = self.locker.finish(slept, deadline);
  return locked.error() == ERESTARTSYS ? Error(EAGAIN) : locked;
}

[[gnu::noinline]] Result<int> Futex::requeue_to_lock(u32 expected, const Futex& target,
                                                     u64 count) const {
  if (key_ == target.key_) return Error(EINVAL);
  TRY(target.word_.load());  // so that a page that is not loaded stops the call before it begins
  auto sleepers = buckets[hash(kTableBits)].sleepers.lock();
  TRY(compare(expected));
  int requeued = 0;
  for (Sleeper& sleeper : *sleepers) {
    if (sleeper.key != key_) continue;
    if (!sleeper.locker.is_for(target)) return Error(EINVAL);
    TRY(sleeper.locker.begin_on_behalf(target));
    sleepers->remove(&sleeper);
    sleeper.is_requeued = true;
    if (static_cast<u64>(++requeued) == count) break;
  }
  return requeued;
}
