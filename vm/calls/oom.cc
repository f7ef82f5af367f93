#include "vm/calls/oom.hh"

#include <linux/oom.h>

#include "kernel/dev/console/console.hh"
#include "kernel/mem/pool.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/signal/signal.hh"
#include "kernel/task/targets.hh"

namespace {

// A process that is already dying still counts, so that one shortage costs one life.
OomVictim worst_process(std::optional<u32> user) {
  OomVictim victim;
  for_each_process_slowly([&](Process& process) {
    if (user && user_ids_of(process).real != *user) return;
    std::optional<i64> badness = oom_badness(process);
    if (!badness) return;
    victim.total += std::max<i64>(*badness, 0);
    if (victim.process && *badness <= victim.badness) return;
    if (Ref<Process> held = Ref<Process>::upgrade(&process))
      victim = {std::move(held), *badness, victim.total};
  });
  return victim;
}

std::optional<u64> pages_of(Process& process) {
  Borrowed<Task> thread = process.any_thread();
  const AddressSpace* space = thread ? thread->address_space.borrow().get() : nullptr;
  if (!space) return std::nullopt;
  return space->resident_pages() + space->file_pages() + space->overhead_pages();
}

}  // namespace

std::optional<i64> oom_badness(Process& process) {
  std::optional<u64> pages = pages_of(process);
  int adjustment = process.oom_adjustment.value;
  if (!pages || adjustment == OOM_SCORE_ADJ_MIN || &process == &init_process()) return std::nullopt;
  return *pages + adjustment * (pool::total_pages() / OOM_SCORE_ADJ_MAX);
}

// The worst process, unless the faulting user's many small ones hold more than its user's do.
OomVictim choose_oom_victim(const Task& task) {
  OomVictim worst = worst_process(std::nullopt);
  if (!worst.process) return worst;
  OomVictim own = worst_process(task.credentials().user.real);
  return own.total > worst_process(user_ids_of(*worst.process).real).total ? own : worst;
}

void OomVictim::kill() const {
  if (!process || process->is_zombie()) return;
  if (!std::atomic_ref(process->killed_for_memory).exchange(true)) {
    vmstat.oom_kills.add(1);
    log_warning("out of memory: killing %s[%d], which holds %lu KiB", process->name.data(),
                process->pid(), pages_of(*process).value_or(0) * (kPageSize / 1024));
  }
  send_signal(*process, SIGKILL);
}
