// A thread is on at most one core or in one queue. It leaves a core in two steps: it switches to
// the next thread, and that thread finishes with it, now that its stack is no longer in use.
#include "kernel/sched/scheduler.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/sched/placement.hh"
#include "kernel/sched/preemption.hh"
#include "kernel/sched/tick.hh"
#include "kernel/sched/tick_work.hh"
#include "kernel/time/timer.hh"

namespace {

using State = Thread::State;

enum class Leaving : u8 { kToWait, kStillRunnable, kToExit };

struct alignas(kCacheLine) Scheduler {
  Thread* idle;
  Thread* previous;
  Leaving leaving;
  u64 switches, idle_turns;
};
PER_CORE PerCore<Scheduler> scheduler;

void move_run_clocks(Thread& leaving, Thread& coming, Nanoseconds now) {
  leaving.run_clock.stop(now);
  coming.run_clock.start(now);
  if (leaving.process_times == coming.process_times) return;
  if (leaving.process_times) leaving.process_times[this_core()].run_clock.stop(now);
  if (coming.process_times) coming.process_times[this_core()].run_clock.start(now);
}

[[gnu::noinline]] void switch_to(Thread* chosen, Leaving leaving) {
  Scheduler& own = *scheduler;
  Thread& thread = current_thread();
  Thread& next = chosen ? *chosen : *own.idle;
  own.previous = &thread;
  own.leaving = leaving;
  own.switches++;

  Nanoseconds now = monotonic_now();
  move_run_clocks(thread, next, now);
  begin_turn(thread, now);
  if (next.core.load(relaxed) != this_core()) {
    next.core.store(this_core(), relaxed);
    next.migrations++;
    request_attention();  // it may have a record of its core
  }
  running_thread.set(&next);
  // Before it looks for signals or at its memory. Pairs with alert() and with membarrier.
  next.on_core.store(true);
  next.load_address_space();
  bool needed_attention = attention_needed.get();
  thread.context.switch_to(next.context, leaving == Leaving::kToExit);
  finish_switch();
  if (needed_attention || thread.alerted.load()) request_attention();
}

// The thread stays runnable, and `next` may be null only if it must leave this core.
void give_way(Thread& thread, Thread* next) {
  thread.usage.preemptions++;
  switch_to(next, Leaving::kStillRunnable);
}

class Alarm final : public Timer {
  Nanoseconds fire(Nanoseconds) override {
    wake(thread_);
    return kForever;
  }
  Thread& thread_ = current_thread();
};

}  // namespace

void finish_switch() {
  Thread& previous = *scheduler->previous;
  previous.on_core.store(false, release);  // pairs with wake()
  if (scheduler->leaving == Leaving::kStillRunnable) return requeue_runnable(previous);
  if (scheduler->leaving != Leaving::kToExit) return;
  run_queues->note_exit(previous);
  previous.finish_exit();
}

[[gnu::noinline]] void sleep_until(Nanoseconds deadline) {
  Thread& thread = current_thread();
  note_safe_point();
  Alarm alarm;
  alarm.start(deadline, thread.timer_slack);
  thread.wait_channel = __builtin_return_address(0);
  if (State awake = State::kAwake; thread.state.compare_exchange_strong(awake, State::kAsleep)) {
    thread.usage.sleeps++;
    switch_to(run_queues->take(), Leaving::kToWait);
  } else {
    thread.state.store(State::kAwake);
  }
  alarm.cancel();
}

[[gnu::noinline, gnu::flatten]] void wake(Thread& thread) {
  State state = thread.state.load(relaxed);
  while (!thread.state.compare_exchange_weak(
      state, state == State::kAsleep ? State::kAwake : State::kWakeUpPending))
    continue;
  if (state != State::kAsleep) return;
  while (thread.on_core.load(acquire)) relax();  // pairs with finish_switch()
  requeue_woken(thread);
}

void alert(Thread& thread) {
  thread.alerted.store(true);
  wake(thread);
  if (&thread == &current_thread()) return request_attention();
  if (thread.on_core.load()) interrupt_core(thread.core.load(relaxed));
}

void yield() {
  Thread& thread = current_thread();
  note_safe_point();
  Thread* next = run_queues->take_for_yield(thread);
  if (!next && thread.affinity.contains(this_core())) return;
  give_way(thread, next);
}

void attend_to_tick() {
  note_safe_point();
  bool has_ticked = tick_work_is_due() && run_tick_work();
  if (!has_ticked && !turn_is_contested()) [[likely]]
    return;
  // Before its idle thread exists, a core is booting and has nothing to switch to.
  if (!scheduler->idle || &current_thread() == scheduler->idle) return;
  if (run_queues->involves_real_time(current_thread())) [[unlikely]] {
    Thread* next = take_successor_by_rank(current_thread(), has_ticked);
    return next ? give_way(current_thread(), next) : void();
  }
  if (!turn_is_over(has_ticked)) return;
  Thread* next = run_queues->take();
  if (!next) return;
  if (run_queues->length() > 0) review_next_turn();
  give_way(current_thread(), next);
}

[[gnu::noinline]] void yield_point() {
  cpu::take_interrupts();
  attend_to_tick();
}

void switch_after_exit() {
  switch_to(run_queues->take(), Leaving::kToExit);
  panic("a dead thread ran");
}

void run_scheduler() {
  Thread idle(Thread::Kind::kIdle);
  idle.run_clock.start(monotonic_now());
  idle.on_core = true;
  scheduler->idle = &idle;
  running_thread.set(&idle);

  for (u64 switches_at_tick = 0;;) {
    note_safe_point();
    bool ticked = tick_work_is_due() && run_tick_work();
    if (Thread* next = take_or_steal()) {
      resume_ticking();
      switch_to(next, Leaving::kToWait);
      scheduler->idle_turns++;
      continue;
    }
    if (ticked && std::exchange(switches_at_tick, scheduler->switches) == scheduler->switches)
      try_to_stop_ticking();
    run_queues->await_work(next_tick(this_core()) != kForever);  // a hook may have queued some
  }
}

Result<> set_affinity(Thread& thread, const CoreSet& cores) {
  CoreSet running;
  unsigned count = 0;
  cores.for_each([&](unsigned core) {
    if (core < core_count()) running.add(core), count++;
  });
  if (count == 0) return Error(EINVAL);
  thread.affinity = running;
  thread.movable = count > 1;
  if (&thread != &current_thread() || !running.contains(this_core())) alert(thread);
  return {};
}

CoreTimes core_times(unsigned core) {
  const Scheduler& theirs = scheduler.on(core);
  if (!theirs.idle) return {};
  auto [user, nice, system, waiting] = sampled_times(core);
  unsigned running = running_thread.on(core) != theirs.idle;
  return {user,
          nice,
          system,
          theirs.idle->cpu_time(),
          waiting,
          theirs.switches,
          theirs.idle_turns,
          running + run_queues.on(core).length()};
}
