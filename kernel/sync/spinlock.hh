// A queueing spin lock in four bytes, and data that only its holder can reach.
//
// Waiters form a list (Mellor-Crummey and Scott, 1991). Each spins on a line of its own, and only
// the first watches the lock. A holder must not sleep.
#pragma once

#include "kernel/lib/check.hh"

class SpinLock : Pinned {
 public:
  // Inlined, like the wrappers below, so that the lock checker sees where each lock is taken.
  [[gnu::always_inline]] void lock() {
    if (kSanitized) checker::locking(class_);
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() {
    if (kSanitized) checker::unlocking(class_);
    held_.store(false, release);
  }
  bool held() const { return held_.load(relaxed); }

 private:
  // Acquire: pairs with unlock().
  bool try_lock() {
    return __builtin_expect(last_waiter_.load(relaxed) == 0, 1) && !held_.exchange(true, acquire);
  }
  void wait_and_lock();

  std::atomic<bool> held_ = false;
  checker::LockClass class_ = 0;
  std::atomic<u16> last_waiter_ = 0;  // its core, plus one
};

template <class Lock>
class [[nodiscard]] Holding : Pinned {
 public:
  [[gnu::always_inline]] explicit Holding(Lock& lock) : lock_(lock) { lock_.lock(); }
  ~Holding() { lock_.unlock(); }

 private:
  Lock& lock_;
};

//   auto state = guarded.lock();
//   state->count++;
template <class T, class Lock = SpinLock>
class Guarded {
 public:
  class [[nodiscard]] Guard {
   public:
    [[gnu::always_inline]] explicit Guard(Guarded& guarded)
        : holding_(guarded.lock_), value_(guarded.value_) {}
    T* operator->() const { return &value_; }
    T& operator*() const { return value_; }

   private:
    Holding<Lock> holding_;
    T& value_;
  };

  [[gnu::always_inline]] Guard lock() { return Guard(*this); }

 private:
  Lock lock_;
  T value_{};
};
