#include "kernel/sched/preemption.hh"

#include "kernel/arch/irq/vectors.hh"
#include "kernel/sched/run_queue.hh"
#include "kernel/time/timer.hh"

namespace {

// A thread that wakes another early in its turn is probably about to sleep, or to send more. So it
// keeps the core for a while, at the cost of at most one interrupt in each such while.
constexpr Nanoseconds kEarlyInTurn = 100 * kMicrosecond, kWakersGrace = 500 * kMicrosecond;
constexpr Nanoseconds kShortestAlarm = 100 * kMicrosecond;

struct alignas(kCacheLine) Turn {
  Nanoseconds began, charged_until;
  std::atomic<bool> is_contested;
};
PER_CORE PerCore<Turn> turn;

void charge(Thread& thread, Turn& own, Nanoseconds now) {
  thread.virtual_time += to_virtual(now - std::exchange(own.charged_until, now), thread.weight);
}

}  // namespace

void begin_turn(Thread& leaving, Nanoseconds now) {
  Turn& own = *turn;
  charge(leaving, own, now);
  own.began = now;
}

void consider_preemption_by(const Thread& woken) {
  const Thread* running = running_thread.get();
  if (!running || lead_over(running->virtual_time, woken.virtual_time) < kWakeUpMargin) return;
  Nanoseconds now = monotonic_now();
  if (now - turn->began < kEarlyInTurn || running->exiting.load(relaxed))
    return interrupt_by(now + kWakersGrace);
  request_preemption(this_core());
}

[[gnu::noinline]] void request_preemption(unsigned core) {
  turn.on(core).is_contested.store(true);
  core == this_core() ? request_attention() : interrupt_core(core);
}

bool turn_is_contested() { return turn->is_contested.load(relaxed); }

Nanoseconds begin_review(Thread& running) {
  turn->is_contested.store(false);
  Nanoseconds now = monotonic_now();
  charge(running, *turn, now);
  return now;
}

[[gnu::noinline]] bool turn_is_over(bool has_ticked) {
  Thread& running = current_thread();
  Nanoseconds now = begin_review(running);
  if (has_ticked && run_queues->tick(running)) return true;

  std::optional<Nanoseconds> lead = run_queues->lead_of_woken(running);
  if (!lead) return false;
  Nanoseconds wait = to_real(*lead + kWakeUpMargin, running.weight);
  if (wait > 0) interrupt_by(now + std::max(wait, kShortestAlarm));
  return wait <= 0;
}

void review_next_turn() {
  if (run_queues->lead_of_woken(current_thread())) interrupt_by(monotonic_now() + kWakeUpMargin);
}
