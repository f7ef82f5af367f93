// A task is on at most one core or in one queue. It leaves a core in two steps: it switches to the
// next task, and that task finishes with it, now that its stack is no longer in use.
#include "kernel/sched/scheduler.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/mem/refusal.hh"
#include "kernel/mem/stack.hh"
#include "kernel/sched/run_queue.hh"
#include "kernel/sched/shares.hh"
#include "kernel/sched/tick.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/task/task.hh"
#include "kernel/time/timer.hh"

extern "C" {
PER_CORE PerCore<Task*> running_task;
}

namespace {

using State = Schedulable::State;

enum class Leaving : u8 { kToWait, kStillRunnable, kForGood };

struct alignas(kCacheLine) Scheduler {
  Task* idle;
  Task* previous;
  Leaving leaving;
  u64 switches;
};
PER_CORE PerCore<Scheduler> scheduler;

void note_safe_point() {
  if (kChecked) epoch::safe_points.set(epoch::safe_points.get() + 1);
  if (kSanitized) checker::safe_point();
}

[[gnu::noinline]] void bury(Task& task) {
  free_stack(task.context.stack_top());
  task.address_space = nullptr;
  task.retire();
}

void finish_switch() {
  Task& previous = *scheduler->previous;
  previous.on_core.store(false, release);  // pairs with wake()
  if (scheduler->leaving == Leaving::kStillRunnable) run_queue::add_woken(previous);
  if (scheduler->leaving == Leaving::kForGood) bury(previous);
}

// Stops one task's run clock, and starts another's.
void move_run_clocks(Task* leaving, Task& coming) {
  Nanoseconds bias = monotonic_now() + 1;
  if (leaving) leaving->run_clock.store(leaving->run_clock.load(relaxed) + bias, relaxed);
  coming.run_clock.store(coming.run_clock.load(relaxed) - bias, relaxed);
}

[[gnu::noinline]] void switch_to(Task* chosen, Leaving leaving) {
  Scheduler& own = *scheduler;
  Task& task = current_task();
  Task& next = chosen ? *chosen : *own.idle;
  own.previous = &task;
  own.leaving = leaving;
  own.switches++;

  move_run_clocks(&task, next);
  if (next.core.load(relaxed) != this_core()) {
    next.core.store(this_core(), relaxed);
    request_attention();  // it may have a record of its core
  }
  running_task.set(&next);
  // Before it looks for signals or at its memory. Pairs with alert() and with membarrier.
  next.on_core.store(true);
  next.address_space ? next.space().activate() : AddressSpace::deactivate();
  bool needed_attention = attention_needed.get();
  task.context.switch_to(next.context, leaving == Leaving::kForGood);
  finish_switch();
  if (needed_attention || task.alerted.load()) request_attention();
}

class Alarm final : public Timer {
  Nanoseconds fire(Nanoseconds) override {
    wake(task_);
    return kForever;
  }
  Task& task_ = current_task();
};

void attend_to_tick() {
  note_safe_point();
  if (tick_work_is_due() && run_tick_work()) end_turn(current_task());
}

}  // namespace

[[gnu::noinline]] void sleep_until(Nanoseconds deadline) {
  Task& task = current_task();
  note_safe_point();
  Alarm alarm;
  alarm.start(deadline, task.timer_slack);
  task.wait_channel = __builtin_return_address(0);
  if (State awake = State::kAwake; task.state.compare_exchange_strong(awake, State::kAsleep)) {
    task.usage.sleeps++;
    switch_to(run_queue::take(), Leaving::kToWait);
  } else {
    task.state.store(State::kAwake);
  }
  alarm.cancel();
}

[[gnu::noinline, gnu::flatten]] void wake(Task& task) {
  State state = task.state.load(relaxed);
  while (!task.state.compare_exchange_weak(
      state, state == State::kAsleep ? State::kAwake : State::kWakeUpPending))
    continue;
  if (state != State::kAsleep) return;
  while (task.on_core.load(acquire)) relax();
  run_queue::add_woken(task);
}

void alert(Task& task) {
  task.alerted.store(true);
  wake(task);
  if (&task == &current_task()) return request_attention();
  if (task.on_core.load()) interrupt_core(task.core.load(relaxed));
}

void yield() {
  Task& task = current_task();
  note_safe_point();
  Task* next = run_queue::take();
  if (!next && task.affinity.contains(this_core())) return;
  task.usage.preemptions++;
  switch_to(next, Leaving::kStillRunnable);
}

[[gnu::noinline]] void yield_point() {
  cpu::take_interrupts();
  attend_to_tick();
}

extern "C" [[gnu::used]] void before_user_return(TrapFrame& frame) {
  Task& task = current_task();
  if (take_refusal()) retry_syscall(frame);
  do {
    attention_needed.set(false);
    if (task.alerted.load(relaxed)) task.alerted.store(false);
    attend_to_tick();
    if (!task.affinity.contains(this_core())) yield();
    // A fatal signal ended its wait in vfork, and the child has its memory.
    if (!task.address_space)
      task.signals.must_exit ? exit_thread(task, SIGKILL) : exit_process(task, SIGKILL);
    task.sequences.resume(task);
    deliver_signals(task);
    // The return itself would fault, in the kernel, on an address that is not canonical.
    if (frame.rip >= USER_LIMIT + kPageSize) force_signal(task, SIGSEGV, SI_KERNEL, 0);
  } while (attention_needed.get());
}

extern "C" [[gnu::used]] void begin_task() {
  finish_switch();
  Task& task = current_task();
  static_cast<void>(UserOut<int>(task.set_child_tid).store_unless_null(task.tid));
}

void start_task(Task& task, Placement placement) { run_queue::add(task, placement); }

void leave_for_good() {
  switch_to(run_queue::take(), Leaving::kForGood);
  panic("a dead task ran");
}

void run_scheduler() {
  Task* idle = new Task;
  if (!idle) panic("too little memory to boot");
  move_run_clocks(nullptr, *idle);
  idle->on_core = true;
  scheduler->idle = idle;
  running_task.set(idle);

  for (u64 switches_at_tick = 0;;) {
    note_safe_point();
    bool ticked = tick_work_is_due() && run_tick_work();
    if (Task* next = run_queue::take_or_steal()) {
      resume_ticking();
      switch_to(next, Leaving::kToWait);
      continue;
    }
    if (ticked && std::exchange(switches_at_tick, scheduler->switches) == scheduler->switches)
      try_to_stop_ticking();
    cpu::wait_for_interrupt();
  }
}

Result<> set_affinity(Task& task, const CoreSet& cores) {
  CoreSet running;
  unsigned count = 0;
  cores.for_each([&](unsigned core) {
    if (core < core_count()) running.add(core), count++;
  });
  if (count == 0) return Error(EINVAL);
  task.affinity = running;
  task.movable = count > 1;
  alert(task);
  return {};
}

Nanoseconds Task::cpu_time() const {
  for (;;) {
    Nanoseconds clock = run_clock.load(acquire);
    if (clock >= 0) return clock;
    Nanoseconds time = clock + monotonic_now() + 1;
    if (run_clock.load(acquire) == clock) return std::max<Nanoseconds>(time, 0);
  }
}

CoreTimes core_times(unsigned core) {
  const Scheduler& theirs = scheduler.on(core);
  if (!theirs.idle) return {};
  auto [user, nice, system] = sampled_times(core);
  unsigned running = running_task.on(core) != theirs.idle;
  return {user,
          nice,
          system,
          theirs.idle->cpu_time(),
          theirs.switches,
          running + run_queue::length(core)};
}
