#include "vm/calls/page_fault.hh"

#include <linux/mempolicy.h>

#include "kernel/mem/vmstat.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/signal/signal.hh"
#include "vm/calls/limits.hh"
#include "vm/calls/oom.hh"

namespace {

Result<> resolve(Task& task, const TrapFrame& frame, u64 address, Use use) {
  Access access = frame.code & kFaultOnFetch   ? Access::kExecute
                  : frame.code & kFaultOnWrite ? Access::kWrite
                                               : Access::kRead;
  for (;;) {
    Result<> resolved = task.space().fault(address, access, use);
    if (resolved.error() != ENOENT) [[likely]]
      return resolved;
    TRY(grow_stack(task, address >> kPageShift, use));
  }
}

// Returns ENOMEM if the fault is worth taking again.
[[gnu::cold]] Result<> resolve_in_shortage(Task& task, const TrapFrame& frame, u64 address) {
  // Chosen first: one that vanishes after this has freed its memory before the next attempt.
  OomVictim victim = choose_oom_victim(task);
  reclaim_memory();
  Result<> resolved = resolve(task, frame, address, Use::kProgram);
  if (resolved.error() != ENOMEM) return resolved;

  // A program that has filled the nodes to which it is bound takes no other's life.
  Mapping mapping = task.space().mapping_of(address >> kPageShift).value_or(Mapping());
  if (policy_in_force(mapping.policy).mode() == MPOL_BIND && !memory_is_short())
    victim.process = Ref(task.process());
  victim.kill();
  sleep_until(monotonic_now() + kTick);
  return resolved;
}

Task& count_fault() {
  Task& task = current_task();
  task.usage.page_faults++;
  vmstat.page_faults.add(1);
  return task;
}

}  // namespace

Result<> resolve_copy_fault(const TrapFrame& frame, u64 address) {
  Task& task = count_fault();
  return task.address_space ? resolve(task, frame, address, Use::kUrgent) : Error(EFAULT);
}

// Whenever it has waited, the program takes the fault again.
void handle_user_fault(const TrapFrame& frame, u64 address) {
  Task& task = count_fault();
  Result<> resolved = resolve(task, frame, address, Use::kProgram);
  if (resolved) return;
  if (resolved.error() == ENOMEM) resolved = resolve_in_shortage(task, frame, address);
  if (resolved.error() == ENOSPC) {
    reclaim_memory();
    resolved = resolve(task, frame, address, Use::kProgram);
  }
  switch (resolved.error()) {
    case 0:
    case ENOMEM: request_attention(); break;
    case ERESTARTWAIT:
      if (!await_blocker() && !interrupted(task, Interrupt::kFatalSignal))
        force_signal(task, SIGBUS, BUS_ADRERR, address);
      request_attention();
      break;
    case ENOENT: force_signal(task, SIGSEGV, SEGV_MAPERR, address); break;
    case EACCES: force_signal(task, SIGSEGV, SEGV_ACCERR, address); break;
    default: force_signal(task, SIGBUS, BUS_ADRERR, address);
  }
}
