#include "kernel/sched/placement.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/sched/preemption.hh"
#include "kernel/sched/scheduler.hh"

namespace {

using Arrival = RunQueue::Arrival;

// How many cores a waker looks at.
constexpr unsigned kNeighbourhood = 16;

PER_CORE PerCore<unsigned> balancing_rounds;

bool share_socket(unsigned one, unsigned other) {
  return processor_of(one).socket == processor_of(other).socket;
}

// The first acceptable core among the `reach` that are nearest to `start`, beginning with that.
std::optional<unsigned> search(unsigned start, unsigned reach, auto acceptable) {
  reach = std::min(reach, core_count());
  for (bool same_socket : {true, false}) {
    for (unsigned core = start, left = core_count(); left > 0; left--) {
      if (share_socket(core, start) == same_socket) {
        if (acceptable(core)) return core;
        if (--reach == 0) return std::nullopt;
      }
      if (++core >= core_count()) core = 0;
    }
  }
  return std::nullopt;
}

[[gnu::noinline]] unsigned other_allowed_core(const Thread& thread, unsigned near) {
  auto allowed = [&](unsigned core) { return thread.affinity.contains(core); };
  return search(near, kMaxCores, allowed).value_or(near);
}

unsigned allowed_core(const Thread& thread, unsigned preferred) {
  return thread.affinity.contains(preferred) ? preferred : other_allowed_core(thread, preferred);
}

[[gnu::noinline]] unsigned idle_core(const Thread& thread, unsigned preferred, unsigned reach) {
  auto free = [&](unsigned core) {
    return thread.affinity.contains(core) && run_queues.on(core).is_idle();
  };
  return search(preferred, reach, free).value_or(preferred);
}

void enqueue(Thread& thread, unsigned core, Nanoseconds lead, Arrival arrival) {
  RunQueue::Effect effect = run_queues.on(core).add(thread, lead, arrival);
  if (effect == RunQueue::Effect::kMayPreempt) {
    core == this_core() ? consider_preemption_by(thread) : request_preemption(core);
  } else if (effect == RunQueue::Effect::kEndsIdleness && core != this_core()) {
    interrupt_core(core);
  }
}

void enqueue_real_time(Thread& thread, unsigned core, Arrival arrival) {
  RunQueue::Effect effect = run_queues.on(core).add_real_time(thread, arrival);
  if (effect == RunQueue::Effect::kMayPreempt) {
    const Thread* running = running_thread.get();
    if (core != this_core() || thread.movable || thread.rank > running->rank)
      request_preemption(core);
  } else if (effect == RunQueue::Effect::kEndsIdleness && core != this_core()) {
    interrupt_core(core);
  }
}

// The rank that a thread must beat to run there. An idle core's is lowest of all.
int rank_on(unsigned core) {
  const RunQueue& queue = run_queues.on(core);
  if (queue.is_idle()) return -1;
  const Thread* running = running_thread.on(core);
  return std::max<int>(running ? running->rank : 0, queue.length() > 0 ? queue.waiting_rank() : 0);
}

// The nearest of the cores with the lowest rank, if that is better than `near`. The thread could
// run there at once, or at least take turns with an equal.
std::optional<unsigned> lowest_ranked_core(const Thread& thread, unsigned near) {
  std::optional<unsigned> best;
  int lowest = std::min(rank_on(near), thread.rank + 1);
  search(near, kMaxCores, [&](unsigned core) {
    int rank = thread.affinity.contains(core) ? rank_on(core) : lowest;
    if (rank < lowest) best = core, lowest = rank;
    return lowest < 0;
  });
  return best;
}

[[gnu::noinline, gnu::flatten]] void place_real_time(Thread& thread, unsigned core,
                                                     Arrival arrival) {
  if (thread.movable && arrival != Arrival::kBound) {
    core = rank_on(core) <= 0 ? idle_core(thread, core, kNeighbourhood)
                              : lowest_ranked_core(thread, core).value_or(core);
  }
  enqueue_real_time(thread, core, arrival);
}

void requeue(Thread& thread, Arrival arrival) {
  unsigned last = thread.core.load(relaxed), core = allowed_core(thread, last);
  auto is_about_to_be_free = [&] {
    return last == this_core() && current_thread().exiting.load(relaxed);
  };
  if (!thread.has_fixed_place()) {
    if (thread.is_real_time()) return place_real_time(thread, core, arrival);
    if (!is_about_to_be_free()) core = idle_core(thread, core, kNeighbourhood);
  }
  enqueue(thread, core, run_queues.on(last).lead_of(thread), arrival);
}

Thread* steal_from(unsigned core) {
  RunQueue& queue = run_queues.on(core);
  Thread* thread = queue.take_movable([](Thread& it) { return it.affinity.contains(this_core()); });
  if (!thread) return nullptr;
  count_event(Event::kTaskMoved);
  run_queues->adopt(*thread, queue.lead_of(*thread));
  return thread;
}

struct Reach {
  bool other_sockets;  // busy cores there count too
  bool ties;           // in this socket, a move may merely swap the two cores' loads
};

// The core with the least load among those that would then have less than this one has now.
std::optional<unsigned> lighter_core(const Thread& thread, Reach reach) {
  std::optional<unsigned> best;
  u64 here = run_queues->load(), least = here;
  search(this_core(), kMaxCores, [&](unsigned core) {
    if (core == this_core() || !thread.affinity.contains(core)) return false;
    const RunQueue& queue = run_queues.on(core);
    if (queue.is_idle()) return best = core, true;
    bool is_near = share_socket(core, this_core());
    if (!is_near && (!reach.other_sockets || best)) return false;
    u64 there = queue.load(), then = there + thread.queued_weight;
    if (there < least && (then < here || (then == here && is_near && reach.ties)))
      best = core, least = there;
    return false;
  });
  return best;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] void start_thread(Thread& thread, Placement placement) {
  unsigned core = this_core();
  if (placement != Placement::kBehindCaller) {
    core = allowed_core(thread, core);
    bool stays = placement == Placement::kThisCore && run_queues->length() == 0;
    if (thread.movable && !stays) core = idle_core(thread, core, kMaxCores);
  }
  Arrival arrival = placement == Placement::kBehindCaller ? Arrival::kBound : Arrival::kRunnable;
  if (thread.is_real_time()) return place_real_time(thread, core, arrival);
  enqueue(thread, core, run_queues.on(core).first_lead(thread), arrival);
}

void requeue_woken(Thread& thread) { requeue(thread, Arrival::kWoken); }
[[gnu::noinline, gnu::flatten]] void requeue_runnable(Thread& thread) {
  requeue(thread, Arrival::kRunnable);
}

[[gnu::noinline]] void requeue_if_held_up(Thread& thread) {
  if (thread.on_core.load() || thread.state.load() == Thread::State::kAsleep) return;
  auto gives_it_up = [&](unsigned core) {
    return rank_on(core) > 0 && run_queues.on(core).withdraw(thread);
  };
  if (search(thread.core.load(relaxed), kMaxCores, gives_it_up)) requeue_runnable(thread);
}

Thread* take_or_steal() {
  Thread* thread = run_queues->take();
  auto steal = [&](unsigned core) { return (thread = steal_from(core)) != nullptr; };
  if (!thread && !run_queues->is_idle()) search(this_core(), kMaxCores, steal);
  return thread ? thread : run_queues->take_or_idle();
}

// Moving to another socket costs a thread its cache, so it is done less often. Ties are for loads
// that cannot be even, such as three threads on two cores, which then take turns to be alone.
void balance_load() {
  constexpr unsigned kRoundsForOtherSockets = 4, kRoundsForTies = 16, kMostSearches = 16;
  RunQueue& queue = *run_queues;
  if (!queue.has_movable()) return;
  unsigned round = ++*balancing_rounds, searches = 0;
  Reach reach = {round % kRoundsForOtherSockets == 0, round % kRoundsForTies == 0};
  unsigned target = 0;
  auto has_target = [&](const Thread& thread) {
    if (thread.is_real_time() || searches++ >= kMostSearches) return false;
    return (target = lighter_core(thread, reach).value_or(this_core())) != this_core();
  };
  while (Thread* thread = queue.take_movable(has_target)) {
    count_event(Event::kTaskMoved);
    enqueue(*thread, target, queue.lead_of(*thread), Arrival::kRunnable);
  }
}

bool push_real_time() {
  constexpr unsigned kMostFailures = 4;
  unsigned target = 0, failures = 0;
  auto has_target = [&](const Thread& thread) {
    if (!thread.is_real_time() || failures >= kMostFailures) return false;
    target = lowest_ranked_core(thread, this_core()).value_or(this_core());
    failures += target == this_core();
    return target != this_core();
  };
  while (Thread* thread = run_queues->take_movable(has_target)) {
    count_event(Event::kTaskMoved);
    enqueue_real_time(*thread, target, Arrival::kRunnable);
  }
  return failures == 0;
}
