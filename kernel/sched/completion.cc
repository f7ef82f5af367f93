#include "kernel/sched/completion.hh"

Result<> Completion::wait(Interrupt by) {
  if (!waiters_.wait([this] { return is_complete(); }, kForever, by)) return Error(EINTR);
  return Error(error_.load(relaxed));
}

[[gnu::noinline]] Error would_block(Ref<Completion> completion) {
  current_thread().blocker = std::move(completion);
  request_attention();
  return Error(ERESTARTWAIT);
}

// What it waits for may keep completing at once, so it is always a yield point.
[[gnu::noinline]] Result<> await_blocker() {
  Thread& thread = current_thread();
  Ref<Completion> blocker = std::move(thread.blocker);
  Interrupt by = thread.exiting.load(relaxed) ? Interrupt::kNever : Interrupt::kFatalSignal;
  yield_point();
  if (interrupted(thread, by)) return Error(EINTR);
  if (!blocker) return {};
  blocker->attend();
  return blocker->wait(by);
}
