#include "kernel/syscall/retry.hh"

#include "kernel/mem/refusal.hh"
#include "kernel/syscall/syscall.hh"

namespace {

bool means_shortage(i64 error) {
  return error == ENOMEM || error == ENOSPC || error == ENOBUFS || error == ENOLCK;
}

// A task that was killed meanwhile tries no more, or it could still fork, and its child would live.
bool reclaim_and_survive() {
  reclaim_memory();
  return !interrupted(current_task(), Interrupt::kFatalSignal);
}

}  // namespace

void retry_syscall(TrapFrame& frame) {
  if (frame.vector != kSyscallVector || !means_shortage(static_cast<i64>(-frame.rax))) return;
  if (!reclaim_and_survive() || !describe_syscall(frame.code).repeatable) return;
  frame.rax = run_syscall(frame);
  take_refusal();
}

bool reclaim_after(int error) {
  return means_shortage(error) && take_refusal() && reclaim_and_survive();
}
