// Waiting for a condition.
//
//   TRY(queue.wait([&] { return ready.load(); }));      // one thread
//   ready.store(true), queue.wake_all();                // another
//
// Waking an empty queue writes nothing, but it does read the queue's line.
#pragma once

#include "kernel/lib/list.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sync/spinlock.hh"

// Errors of the kernel's own, for a call that a signal interrupted. Signal delivery turns each
// into EINTR or into a restart, with the meaning that Linux gives it.
inline constexpr int ERESTARTSYS = 512;            // restart, unless a handler lacks SA_RESTART
inline constexpr int ERESTARTNOINTR = 513;         // always restart
inline constexpr int ERESTARTNOHAND = 514;         // restart, unless a handler runs
inline constexpr int ERESTART_RESTARTBLOCK = 516;  // likewise, through restart_syscall

// Sleeps until `done()`, which whoever calls wake() has made true. Fails with ERESTARTSYS or
// ETIMEDOUT. Whatever `done` reads must be kept alive by a reference, not borrowed.
Result<> sleep_for_condition(auto done, Nanoseconds deadline, Interrupt by) {
  while (!done()) {
    if (interrupted(current_thread(), by)) return Error(ERESTARTSYS);
    if (deadline != kForever && monotonic_now() >= deadline) return Error(ETIMEDOUT);
    sleep_until(deadline);
  }
  return {};
}

class WaitQueue : Pinned {
 public:
  // Anything that wants to hear of wake-ups: a sleeping thread, a poll, an epoll item.
  class Listener : Pinned {
   public:
    // Runs under the queue's lock. Returns true if it uses up a wake_one().
    virtual bool notify(u32 events) = 0;
    ListLink<Listener> link;
    bool exclusive = false;  // a wake_one() that is used up passes it by

   protected:
    ~Listener() = default;
  };

  // After add(), the listener hears of every change that a test made next would miss.
  void add(Listener& listener);
  void remove(Listener& listener);

  Result<> wait(auto done, Nanoseconds deadline = kForever, Interrupt by = Interrupt::kAnySignal) {
    Sleeper sleeper(*this);
    auto test_in_queue = [&] {
      while (!done()) {
        if (!sleeper.rejoin()) return false;
      }
      return true;
    };
    return sleep_for_condition(test_in_queue, deadline, by);
  }

  // `events` are poll bits, for listeners that care.
  void wake_all(u32 events = ~0U) {
    if (has_listeners()) notify(events, false);
  }
  // Wakes one sleeping thread, and every other kind of listener. A thread that is woken and then
  // leaves work undone must pass the wake-up on.
  void wake_one(u32 events = ~0U) {
    if (has_listeners()) notify(events, true);
  }

  bool has_listeners() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with add()
    return occupied_.load(relaxed);
  }
  // Calls use(listeners) under the queue's lock.
  auto with_listeners(auto use) {
    Holding holding(lock_);
    return use(listeners_);
  }

 private:
  // Its waker takes it off the queue, so that later wakers need not pass it until it has run.
  class Sleeper final : Listener {
   public:
    explicit Sleeper(WaitQueue& queue) : queue_(queue) {
      exclusive = true;
      queue_.add(*this);
    }
    ~Sleeper() {
      if (!woken_.load(acquire)) leave();  // pairs with notify()
    }
    // Returns false if it is still in the queue.
    bool rejoin();

   private:
    bool notify(u32 events) override;
    void leave();

    WaitQueue& queue_;
    Thread& thread_ = current_thread();
    std::atomic<bool> woken_ = false;
  };

  void notify(u32 events, bool only_one);
  void unlink(Listener& listener);

  SpinLock lock_;
  std::atomic<bool> occupied_ = false;
  List<Listener, &Listener::link> listeners_;
};
