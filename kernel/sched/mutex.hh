// A lock whose holder may sleep, and whose waiters do. It suits Holding and Guarded<T, Mutex>.
//
// Taking it is a safe point even if it is free, so the caller holds no spin lock and borrows
// nothing. Waiters get it in order of arrival, straight from the last holder, and no signal ends
// the wait.
#pragma once

#include "kernel/lib/list.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sync/spinlock.hh"

class Mutex : Pinned {
 public:
  void lock() {
    note_safe_point();
    if (!change(State::kFree, State::kHeld)) [[unlikely]]
      wait_and_lock();
    current_thread().mutexes_held++;
  }
  bool try_lock() {
    if (!change(State::kFree, State::kHeld)) return false;
    current_thread().mutexes_held++;
    return true;
  }
  void unlock() {
    current_thread().mutexes_held--;
    if (!change(State::kHeld, State::kFree)) [[unlikely]]
      hand_over();
  }
  bool held() const { return state_.load(relaxed) != State::kFree; }

 private:
  // It enters and leaves kContended only under the waiters' lock.
  enum class State : u8 { kFree, kHeld, kContended };
  struct Waiter {
    Thread& thread;
    std::atomic<bool> has_lock = false;
    ListLink<Waiter> link;
  };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }
  void wait_and_lock();
  void hand_over();

  std::atomic<State> state_ = State::kFree;
  Guarded<List<Waiter, &Waiter::link>> waiters_;
};
