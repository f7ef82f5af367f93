// Something that happens once and that threads wait for, such as the loading of a page.
//
// Code that holds spin locks or borrowed pointers cannot wait. It answers would_block(completion),
// and its callers unwind as they do for any error. Whoever has nothing left to hold calls
// await_blocker(), and starts again. For a system call, the return to user mode does that.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"

// A derived class inherits its `new`, and so must not be SlabAllocated.
class Completion : public Refcounted {
 public:
  Completion() : Refcounted(Mode::kEager) {}
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* object) { free_object(object); }

  // The caller has a reference, and may hold spin locks.
  void complete(int error = 0) {
    error_.store(error, release);
    waiters_.wake_all();
  }
  // Acquire: pairs with complete().
  bool is_complete() const { return error_.load(acquire) != kPending; }
  // Gives the error with which it completed, or EINTR.
  Result<> wait(Interrupt by = Interrupt::kFatalSignal);
  // await_blocker() calls this before it waits: see errand.hh.
  virtual void attend() {}

 private:
  static constexpr int kPending = -1;
  std::atomic<int> error_ = kPending;
  WaitQueue waiters_;
};

// An error of the kernel's own: the operation has had no effect, and waits for the thread's
// blocker.
inline constexpr int ERESTARTWAIT = 517;

// Makes the completion the running thread's blocker, and returns ERESTARTWAIT. The return to user
// mode forgets a blocker that nobody has waited for.
[[gnu::cold]] Error would_block(Ref<Completion> completion);
inline bool is_blocked() { return static_cast<bool>(current_thread().blocker); }
// Sleeps for the blocker, if there is one, and forgets it. Gives its error, or EINTR at a fatal
// signal unless the thread is exiting already.
[[gnu::cold]] Result<> await_blocker();
