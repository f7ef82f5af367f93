#include "kernel/sched/tick.hh"

#include "kernel/arch/irq/shootdown.hh"
#include "kernel/mem/page.hh"
#include "kernel/sched/preemption.hh"
#include "kernel/sched/run_queue.hh"
#include "kernel/sched/tick_work.hh"
#include "kernel/time/timer.hh"

namespace {

struct alignas(kCacheLine) Ticker {
  bool running;
  Nanoseconds last, next;
  SampledTimes times;
};
PER_CORE PerCore<Ticker> ticker;

// The kernel takes no interrupts, so one that fell due during a system call arrives just after it,
// while %rcx still holds the address to which the call returned.
void charge(Thread& thread, Nanoseconds elapsed, const TrapFrame& frame) {
  bool in_user_mode = frame.from_user() && frame.rip != frame.rcx;
  (in_user_mode ? thread.usage.user_time : thread.usage.system_time) += elapsed;
  (in_user_mode ? ticker->times.user : ticker->times.system) += elapsed;
  if (thread.process_times) {
    TimesOnCore& times = thread.process_times[this_core()];
    (in_user_mode ? times.user_time : times.system_time) += elapsed;
  }
  if (in_user_mode && thread.nice > 0) ticker->times.nice += elapsed;
  if (run_queues->length() > 0) ticker->times.waiting += run_queues->sample_waiting(elapsed);
  if (thread.is_real_time()) charge_real_time(thread, elapsed, ticker->last);
  if (thread.is_user() && !thread.exiting.load(relaxed)) user_tick_hooks.call(thread);
}

}  // namespace

void resume_ticking() {
  Ticker& own = *ticker;
  if (own.running) return;
  own.running = true;
  epoch::join();
  serve_eventual_flushes();
  own.last = monotonic_now();
  own.next = own.last + kTick;
  update_coarse_clock(own.last);
  run_timers(own.last, own.next);
}

void try_to_stop_ticking() {
  Ticker& own = *ticker;
  tick_stop_hooks.call();
  if (has_retired_pages() || !epoch::try_leave()) return;
  own.running = false;
  own.next = kForever;
  run_timers(0, kForever);
}

void handle_timer_interrupt(const TrapFrame& frame) {
  Ticker& own = *ticker;
  Nanoseconds now = monotonic_now();
  if (now >= own.next) {
    update_coarse_clock(now);
    Nanoseconds elapsed = now - std::exchange(own.last, now);
    if (Thread* thread = running_thread.get(); thread && thread->kind != Thread::Kind::kIdle)
      charge(*thread, elapsed, frame);
    own.next = now + kTick;
    request_tick_work();
  }
  run_timers(now, own.next);
  if (run_queues->length() > 0) request_preemption(this_core());
}

Nanoseconds next_tick(unsigned core) {
  return ticker.on(core).running ? ticker.on(core).next : kForever;
}

SampledTimes sampled_times(unsigned core) { return ticker.on(core).times; }
