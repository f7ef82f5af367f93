// A task that waits for another to finish its call for it: to hand it a semaphore or a message. So
// what it waited for cannot be taken by a task that comes later and happens to run first.
#pragma once

#include "kernel/task/clock_id.hh"

// It is on the waiting task's stack, and in a list under some lock.
class HandoffWaiter : Pinned {
 public:
  // What is handed to a task that has been killed is lost with it.
  bool is_dying() const { return interrupted(task_, Interrupt::kFatalSignal); }

  // Under the lock, once the waiter is out of the list. It may be gone when this returns.
  void finish(Result<> outcome = {}) {
    Task& task = task_;
    error_.store(outcome.error(), release);  // pairs with is_finished()
    wake(task);
  }

  // Gives the outcome, or ERESTARTSYS or ETIMEDOUT. lock() returns something that holds the lock,
  // and leave(it) takes the waiter out of the list.
  Result<> wait(Deadline deadline, auto lock, auto leave) {
    Result<> slept = sleep_for_condition([this] { return is_finished(); }, deadline);
    if (!slept) {
      auto locked = lock();
      if (!is_finished()) return leave(locked), slept;
    }
    return Error(error_.load(relaxed));
  }

 private:
  static constexpr int kWaiting = -1;
  bool is_finished() const { return error_.load(acquire) != kWaiting; }  // pairs with finish()

  Task& task_ = current_task();
  std::atomic<int> error_ = kWaiting;
};
