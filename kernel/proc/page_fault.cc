// Page faults on user addresses, and what happens when there is no memory left for one.
#include "kernel/arch/trap.hh"
#include "kernel/drivers/console.hh"
#include "kernel/proc/memory_limits.hh"
#include "kernel/proc/targets.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/signal/signal.hh"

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

struct Victim {
  Ref<Process> process;
  u64 pages = 0;
  u64 total = 0;  // of all the processes considered
};

// A process that is already dying still counts, so that one shortage costs one life.
Victim largest_process(std::optional<u32> user) {
  Victim victim;
  for_each_process([&](Process& process) {
    Borrowed<Task> thread = process.any_thread();
    Borrowed<AddressSpace> space = thread ? thread->address_space.get() : nullptr;
    if (!space || &process == &init_process()) return;
    if (user && user_ids_of(process).real != *user) return;
    u64 pages = space->resident_pages() + space->overhead_pages();
    victim.total += pages;
    if (pages <= victim.pages) return;
    if (Ref<Process> held = Ref<Process>::upgrade(&process))
      victim = {std::move(held), pages, victim.total};
  });
  return victim;
}

// The largest process, unless the faulting user's many small ones hold more than its user's do.
Victim choose_victim(const Task& task) {
  Victim largest = largest_process(std::nullopt);
  if (!largest.process) return largest;
  Victim own = largest_process(task.credentials().user.real);
  return own.total > largest_process(user_ids_of(*largest.process).real).total ? own : largest;
}

// Returns ENOMEM if the fault is worth taking again.
[[gnu::cold]] Result<> resolve_in_shortage(Task& task, const TrapFrame& frame, u64 address) {
  // Chosen first: one that vanishes after this has freed its memory before the next attempt.
  Victim victim = choose_victim(task);
  reclaim_memory();
  Result<> resolved = resolve(task, frame, address, Use::kProgram);
  if (resolved.error() != ENOMEM) return resolved;

  if (victim.process && !victim.process->is_zombie()) {
    log_warning("out of memory: killing %s[%d], which holds %lu KiB", victim.process->name.data(),
                victim.process->pid(), victim.pages * (kPageSize / 1024));
    send_signal(*victim.process, SIGKILL);
  }
  sleep_until(monotonic_now() + kTick);
  return resolved;
}

}  // namespace

bool serving_root() {
  const Task* task = running_task.get();
  return !task || !task->identity || task->credentials().privileged();
}

bool handle_page_fault(TrapFrame& frame, u64 address) {
  Task& task = current_task();
  task.usage.page_faults++;
  if (!frame.from_user()) return task.address_space && resolve(task, frame, address, Use::kUrgent);

  Result<> resolved = resolve(task, frame, address, Use::kProgram);
  if (resolved) return true;
  if (resolved.error() == ENOMEM) resolved = resolve_in_shortage(task, frame, address);
  if (resolved.error() == ENOSPC) {
    reclaim_memory();
    resolved = resolve(task, frame, address, Use::kProgram);
  }
  switch (resolved.error()) {
    case 0:
    case ENOMEM: request_attention(); break;
    case ENOENT: force_signal(task, SIGSEGV, SEGV_MAPERR, address); break;
    case EACCES: force_signal(task, SIGSEGV, SEGV_ACCERR, address); break;
    default: force_signal(task, SIGBUS, BUS_ADRERR, address);
  }
  return true;
}
