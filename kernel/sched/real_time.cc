#include "kernel/sched/real_time.hh"

#include <linux/sched.h>

#include "kernel/sched/placement.hh"
#include "kernel/sched/preemption.hh"
#include "kernel/sched/throttle.hh"
#include "kernel/time/timer.hh"

namespace {

// No switch looks for real-time threads on other cores, or asks about the throttle. Instead a core
// where one of those matters decides again this soon.
constexpr Nanoseconds kReviewInterval = 500 * kMicrosecond;

// A thread that may move is placed afresh by the caller, whose own core may be the one to give way.
void reconsider(Thread& thread, unsigned core) {
  request_preemption(core);
  if (core != this_core() && thread.queued_as_movable && run_queues.on(core).withdraw(thread))
    requeue_runnable(thread);
}

bool reorder_wherever_queued(Thread& thread) {
  for (unsigned core = thread.core.load(relaxed), left = core_count(); left > 0; left--) {
    if (run_queues.on(core).reorder(thread)) return reconsider(thread, core), true;
    if (++core == core_count()) core = 0;
  }
  return false;
}

// A new slice begins when it says so.
bool has_used_slice(Thread& running) {
  if (running.ticks_in_turn < kRoundRobinSlice / kTick) return false;
  running.ticks_in_turn = 0;
  return true;
}

Thread* take_by_rank(Thread& running) {
  bool gives_way_to_equals = has_used_slice(running);
  unsigned waiting = run_queues->review_waiting_rank();
  if (waiting == 0 || waiting + gives_way_to_equals <= running.rank) return nullptr;
  Thread* next = run_queues->take();
  running.keeps_place = next && running.is_real_time() && !gives_way_to_equals;
  return next;
}

// Real-time threads run only while no other wants to.
Thread* take_while_throttled(Thread& running, bool has_ticked, Nanoseconds now) {
  Thread* next =
      running.is_real_time() || has_ticked ? run_queues->take_ordinary(running) : nullptr;
  if (!next && running.is_real_time()) return take_by_rank(running);
  running.keeps_place = running.is_real_time();
  interrupt_by(now + kReviewInterval);
  return next;
}

}  // namespace

// Nothing records which queue a thread is in, and for a moment between two places it is in none. If
// it cannot be found in time, its new rank counts from when it next runs.
[[gnu::noinline]] void change_rank(Thread& thread, unsigned rank) {
  constexpr Nanoseconds kPatience = kMillisecond;
  bool is_lowered = rank < thread.rank;
  give_rank(thread, rank);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with wake()
  for (Nanoseconds limit = 0; thread.state.load() != Thread::State::kAsleep; relax()) {
    if (thread.on_core.load()) return request_preemption(thread.core.load(relaxed));
    thread.keeps_place = is_lowered && rank > 0;
    if (reorder_wherever_queued(thread) || thread.exiting.load(relaxed)) return;
    if (!limit) limit = monotonic_now() + kPatience;
    if (monotonic_now() > limit) return;
  }
}

[[gnu::noinline]] void charge_real_time(Thread& running, Nanoseconds elapsed, Nanoseconds now) {
  if (std::exchange(running.sleeps_at_tick, running.usage.sleeps) != running.usage.sleeps)
    running.ticks_awake = 0;
  running.ticks_awake++;
  if (running.policy == SCHED_RR) running.ticks_in_turn++;
  throttle::charge(elapsed, now);
}

[[gnu::noinline]] Thread* take_successor_by_rank(Thread& running, bool has_ticked) {
  Nanoseconds now = begin_review(running);
  RunQueue& queue = *run_queues;
  if (running.is_real_time() || queue.has_real_time_lead(running))
    queue.adopt(running, lead_of_rank(running.rank));

  Thread* next = nullptr;
  if (!running.is_real_time() && queue.review_waiting_rank() == 0) {
    next = turn_is_over(has_ticked) ? queue.take() : nullptr;
  } else {
    next = throttle::applies(now) ? take_while_throttled(running, has_ticked, now)
                                  : take_by_rank(running);
  }
  if (queue.review_waiting_rank() > 0 && !push_real_time()) interrupt_by(now + kReviewInterval);
  return next;
}
