// Getting back all the memory that is only waiting: in caches, for a grace period, or for a worker.
#include "kernel/mem/shrinker.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sched/tick_work.hh"
#include "kernel/sched/work.hh"

// Freeing one object may retire another or queue work, and an object may have to go home to be
// freed. Cores that stay busy always have a backlog, so there is a limit.
[[gnu::noinline]] void reclaim_memory() {
  constexpr unsigned kMostRounds = 24;
  shrinkers.call();
  for (unsigned round = 0, quiet = 0; round < kMostRounds && quiet < 2; round++) {
    u64 work_before = count_finished_work();
    flush_work();
    await_grace_period();
    bool has_backlog = drain_every_core();
    quiet = has_backlog || count_finished_work() != work_before ? 0 : quiet + 1;
  }
}
