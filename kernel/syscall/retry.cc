#include "kernel/syscall/retry.hh"

#include "kernel/mem/refusal.hh"
#include "kernel/syscall/syscall.hh"

namespace {

bool means_shortage(i64 error) {
  return error == ENOMEM || error == ENOSPC || error == ENOBUFS || error == ENOLCK;
}

bool means_blocked(i64 error) { return error == ERESTARTWAIT || (error == EFAULT && is_blocked()); }

// Describing an inode cannot fail. If what it gave may be out of date, it only leaves a blocker.
bool has_stale_status(const TrapFrame& frame) {
  constexpr u64 kCalls[] = {__NR_stat,       __NR_lstat, __NR_fstat,
                            __NR_newfstatat, __NR_statx, __NR_fstatx};
  return frame.rax == 0 && is_blocked() && std::ranges::count(kCalls, frame.code);
}

// A task that was killed meanwhile tries no more, or it could still fork, and its child would live.
bool reclaim_and_survive() {
  reclaim_memory();
  return !interrupted(current_thread(), Interrupt::kFatalSignal);
}

// A copy that cannot get its page has only one error to give.
int await_after(i64 error) {
  int outcome = await_blocker().error();
  return outcome && error == EFAULT ? EFAULT : outcome;
}

}  // namespace

[[gnu::noinline]] void finish_syscall(Task& task, bool was_refused) {
  TrapFrame& frame = task.frame();
  for (bool may_reclaim = true; frame.vector == kSyscallVector;) {
    auto error = static_cast<i64>(-frame.rax);
    if (!task.deferred_writes.flush()) {
      frame.rax = -EFAULT;
      break;
    }
    if (means_blocked(error) || has_stale_status(frame)) {
      frame.rax = -await_after(error);
      if (frame.rax) break;
    } else if (!was_refused || !means_shortage(error) || !std::exchange(may_reclaim, false) ||
               !reclaim_and_survive() || !describe_syscall(frame.code).repeatable) {
      break;
    }
    task.blocker = nullptr;
    frame.rax = dispatch_syscall(frame);
    was_refused = take_refusal();
  }
  task.blocker = nullptr;
  task.call_notes = nullptr;
}

[[gnu::noinline]] int prepare_retry(int error, bool& may_reclaim) {
  if (means_blocked(error)) return await_after(error);
  bool reclaims = means_shortage(error) && take_refusal() && std::exchange(may_reclaim, false);
  return reclaims && reclaim_and_survive() ? 0 : error;
}
