#include "kernel/sched/wait_queue.hh"

// The order is Linux's, which shows in that of epoll's events.
void WaitQueue::add(Listener& listener) {
  Holding holding(lock_);
  listener.exclusive ? listeners_.push_back(&listener) : listeners_.push_front(&listener);
  occupied_.store(true);  // pairs with has_listeners()
}

void WaitQueue::remove(Listener& listener) {
  Holding holding(lock_);
  unlink(listener);
}

void WaitQueue::unlink(Listener& listener) {
  listeners_.remove(&listener);
  occupied_.store(!listeners_.empty(), relaxed);
}

void WaitQueue::notify(u32 events, bool only_one) {
  Holding holding(lock_);
  bool used_up = false;
  for (Listener& listener : listeners_) {
    if (used_up && listener.exclusive) break;  // so are all the rest
    if (listener.notify(events)) used_up = only_one;
  }
}

bool WaitQueue::Sleeper::notify(u32) {
  queue_.unlink(*this);
  Thread& thread = thread_;
  woken_.store(true, release);  // from here on, the sleeper may be gone
  wake(thread);
  return true;
}

bool WaitQueue::Sleeper::rejoin() {
  if (!woken_.load(acquire)) return false;  // pairs with notify()
  woken_.store(false, relaxed);
  queue_.add(*this);
  return true;
}

void WaitQueue::Sleeper::leave() {
  Holding holding(queue_.lock_);
  if (!woken_.load(relaxed)) queue_.unlink(*this);
}
