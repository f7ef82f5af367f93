#include "kernel/sched/mutex.hh"

[[gnu::noinline]] void Mutex::wait_and_lock() {
  Waiter self{current_thread()};
  {
    auto waiters = waiters_.lock();
    while (waiters->empty() && !change(State::kHeld, State::kContended)) {
      if (change(State::kFree, State::kHeld)) return;
    }
    waiters->push_back(&self);
  }
  while (!self.has_lock.load(acquire)) sleep_until();  // pairs with hand_over()
}

// The next holder may destroy the mutex, so this has finished with it before that one can know.
[[gnu::noinline]] void Mutex::hand_over() {
  Waiter* next;
  {
    auto waiters = waiters_.lock();
    next = waiters->pop_front();
    if (waiters->empty()) state_.store(State::kHeld);
  }
  Thread& thread = next->thread;
  next->has_lock.store(true, release);
  wake(thread);
}
