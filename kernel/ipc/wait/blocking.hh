// Waiting for a file to become ready.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/sched/completion.hh"
#include "kernel/time/units.hh"

inline constexpr u32 kInputReady = POLLIN | POLLRDNORM, kOutputReady = POLLOUT | POLLWRNORM;

// The waits of one call. The call borrows its file until the first of them, and holds it from then
// on, so a call that never sleeps counts no reference.
class Blocking : Pinned {
 public:
  // `timeout` covers all the waits together.
  Blocking(File& file, bool may_wait, Nanoseconds timeout = kForever)
      : file_(file), may_wait_(may_wait), timeout_(timeout) {}
  Blocking(File& file, const IoBuffer& buffer, Nanoseconds timeout = kForever)
      : Blocking(file, file.may_wait(buffer), timeout) {}

  bool may_wait() const { return may_wait_; }
  bool has_waited() const { return static_cast<bool>(held_); }

  // EAGAIN if the call may not wait or its time is up. It is a safe point unless it fails.
  [[gnu::noinline]] Result<> until(WaitQueue& queue, auto ready) {
    if (!may_wait_) return Error(EAGAIN);
    TRY(pause());
    Result<> waited = queue.wait(ready, deadline_);
    if (waited.error() == ETIMEDOUT) return Error(EAGAIN);
    if (!waited && timeout_ != kForever) return Error(EINTR);  // a restart would wait too long
    return waited;
  }

  // For a long transfer that may never have to sleep.
  Result<> pause() {
    if (held_) {
      yield_point();
      return {};
    }
    held_ = TRY(file_.hold());
    if (timeout_ != kForever) deadline_ = later_by(monotonic_now(), timeout_);
    return {};
  }

  // For the outcome of a copy to or from the program, once no lock is held. If the copy came to a
  // page that is not loaded, this waits for the page and succeeds, and the caller copies again. A
  // call that has moved some bytes needs it, since it cannot be run again from the start.
  Result<> page_in(Result<> copied) { return copied ? copied : await_page(copied); }

 private:
  [[gnu::cold]] Result<> await_page(Result<> copied) {
    if (!is_blocked()) return copied;
    TRY(pause());
    return await_blocker() ? Result<>() : copied;
  }

  File& file_;
  Ref<File> held_;
  bool may_wait_;
  Nanoseconds timeout_, deadline_ = kForever;
};

// Shows a poller the queues of a file that has one for each direction. Errors and hang-ups are
// announced on both.
inline void watch_both_ways(Poller* poller, WaitQueue& input, WaitQueue& output) {
  if (!poller) return;
  bool wants_output = poller->wanted & (kOutputReady | POLLWRBAND);
  if (wants_output) poller->watch(output);
  if (!wants_output || poller->wanted & (kInputReady | POLLRDHUP | POLLPRI)) poller->watch(input);
}

// For the many ioctls that answer through a pointer.
template <class T>
Result<long> answer(u64 argument, const T& value) {
  TRY(UserOut<T>(argument).store(value));
  return 0;
}
