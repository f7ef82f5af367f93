// One bucket of the table of futexes, and the waiters in it. Real-time waiters come first, by rank,
// and equals in order of arrival.
#pragma once

#include "kernel/futex/futex_table.hh"
#include "kernel/sched/real_time.hh"

// It belongs to the waiting task, and is gone as soon as `bucket` is null.
struct Futex::Waiter {
  Key key;
  u32 bitset;
  Task& task = current_task();
  std::atomic<Bucket*> bucket = nullptr;
  ListLink<Waiter> link;

  bool is_woken() const { return !bucket.load(acquire); }  // pairs with Bucket::release()
  // Leaves the table. False if it has been woken instead.
  bool withdraw();
};

class alignas(kCacheLine) Futex::Bucket {
 public:
  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  bool may_have_waiters() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with add()
    return count_.load(relaxed);
  }

  // Only a guess without the lock.
  bool has_at_most(int waiters) const { return count_.load(relaxed) <= static_cast<u32>(waiters); }

  // The rest need the lock.
  void add(Waiter& waiter) {
    line_up(waiters_, &waiter, [](const Waiter& one) { return one.task.rank; });
    waiter.bucket.store(this, relaxed);
    count_.fetch_add(1);
  }
  void remove(Waiter& waiter) {
    waiters_.remove(&waiter);
    count_.store(count_.load(relaxed) - 1, relaxed);
  }
  void release(Waiter& waiter) {
    Task& task = waiter.task;
    remove(waiter);
    waiter.bucket.store(nullptr, ::release);  // pairs with is_woken()
    ::wake(task);
  }

  int wake(Key key, int count, u32 bitset = FUTEX_BITSET_MATCH_ANY) {
    int woken = 0;
    for (Waiter& waiter : waiters_) {
      if (waiter.key != key || !(waiter.bitset & bitset)) continue;
      release(waiter);
      if (++woken >= count) break;
    }
    return woken;
  }

  int move(Key key, int count, Bucket& to, Key new_key) {
    int moved = 0;
    for (Waiter& waiter : waiters_) {
      if (moved == count) break;
      if (waiter.key != key) continue;
      waiter.key = new_key;
      moved++;
      if (&to == this) continue;
      remove(waiter);
      to.add(waiter);
    }
    return moved;
  }

 private:
  SpinLock lock_;
  std::atomic<u32> count_ = 0;
  List<Waiter, &Waiter::link> waiters_;
};

inline bool Futex::Waiter::withdraw() {
  while (Bucket* home = bucket.load(acquire)) {
    Holding holding(*home);
    if (bucket.load(relaxed) != home) continue;  // requeued or woken
    home->remove(*this);
    return true;
  }
  return false;
}
