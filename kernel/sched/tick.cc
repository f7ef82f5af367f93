#include "kernel/sched/tick.hh"
#include "fs/memfs/directory.hh"

#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/shootdown.hh"
#include "kernel/mem/stack.hh"
#include "kernel/sched/run_queue.hh"
#include "kernel/signal/signal.hh"
#include "kernel/time/timer.hh"

namespace {

struct alignas(kCacheLine) Ticker {
  bool running, slice_over, has_retired_pages;
  Nanoseconds last, next;
  SampledTimes times;

  // Other cores' requests, and the answers.
  std::atomic<bool> work_due, had_backlog;
  std::atomic<u64> drains_done;
};
PER_CORE PerCore<Ticker> ticker;

alignas(kCacheLine) std::atomic<u64> drains_wanted;

constexpr Nanoseconds kPollingInterval = 50 * kMicrosecond;

void hurry(unsigned core) {
  if (!ticker.on(core).work_due.exchange(true)) interrupt_core(core);
}

// An idle core does not tick, and would sit on its cached pages while others are refused.
void announce_shortage() {
  alignas(kCacheLine) static std::atomic<bool> announced;
  bool is_short = memory_is_short();
  if (announced.load(relaxed) == is_short || announced.exchange(is_short) || !is_short) return;
  for (unsigned core = 0; core < core_count(); core++) {
    if (core != this_core()) hurry(core);
  }
}

void keep_house() {
  announce_shortage();
  u64 drains = drains_wanted.load(acquire);
  bool asked = drains != ticker->drains_done.load(relaxed);
  if (asked || memory_is_short()) drain_stack_cache();
  InodeCounters::flush(InodeCounters::Flush::kStale);
  epoch::pass();
  serve_eventual_flushes();
  ticker->has_retired_pages = reap_retired_pages();
  exchange_freed_objects();
  if (asked || memory_is_short()) {
    drain_slabs();
    drain_page_cache();
  }
  if (!asked) return;
  ticker->had_backlog.store(epoch::has_backlog() || ticker->has_retired_pages, relaxed);
  ticker->drains_done.store(drains, release);
}

// Has the cores that are `late` keep house now, until `done()`.
void hurry_until(auto done, auto late) {
  for (keep_house(); !done(); keep_house()) {
    bool waiting = false;
    for (unsigned core = 0; core < core_count(); core++) {
      if (core == this_core() || !late(core)) continue;
      hurry(core);
      waiting = true;
    }
    if (waiting) sleep_until(monotonic_now() + kPollingInterval);
  }
}

// Returns whether any core had more to free.
bool drain_every_core() {
  u64 request = drains_wanted.fetch_add(1) + 1;
  auto late = [&](unsigned core) { return ticker.on(core).drains_done.load(acquire) < request; };
  auto any_core = [](auto test) {
    for (unsigned core = 0; core < core_count(); core++) {
      if (test(core)) return true;
    }
    return false;
  };
  hurry_until([&] { return !any_core(late); }, late);
  return any_core([](unsigned core) { return ticker.on(core).had_backlog.load(relaxed); });
}

// The kernel takes no interrupts, so one that fell due during a system call arrives just after it,
// while %rcx still holds the address to which the call returned.
void charge(Task& task, Nanoseconds elapsed, const TrapFrame& frame) {
  bool in_user_mode = frame.from_user() && frame.rip != frame.rcx;
  (in_user_mode ? task.usage.user_time : task.usage.system_time) += elapsed;
  (in_user_mode ? ticker->times.user : ticker->times.system) += elapsed;
  if (in_user_mode && task.nice > 0) ticker->times.nice += elapsed;
  if (!task.exiting.load(relaxed)) charge_cpu_timers(task);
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
  InodeCounters::flush(InodeCounters::Flush::kAll);
  if (own.has_retired_pages || !epoch::try_leave()) return;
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
    if (Task* task = running_task.get(); task && task->owner) charge(*task, elapsed, frame);
    own.next = now + kTick;
    own.slice_over = true;
    own.work_due.store(true, relaxed);
    request_attention();
  }
  run_timers(now, own.next);
}

bool tick_work_is_due() { return ticker->work_due.load(relaxed); }

[[gnu::noipa]] bool run_tick_work() {
  ticker->work_due.store(false);
  keep_house();
  run_queue::balance();
  return std::exchange(ticker->slice_over, false);
}

Nanoseconds next_tick(unsigned core) {
  return ticker.on(core).running ? ticker.on(core).next : kForever;
}

SampledTimes sampled_times(unsigned core) { return ticker.on(core).times; }

[[gnu::noinline]] void await_grace_period() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  u64 end = epoch::now() + epoch::kGrace;
  hurry_until([end] { return epoch::now() >= end; }, epoch::awaits);
}

// Freeing one object may retire another, and an object may have to go home to be freed. Cores that
// stay busy always have a backlog, so there is a limit.
[[gnu::noinline]] void reclaim_memory() {
  constexpr unsigned kMostRounds = 24;
  MemfsDirectory::shrink_all();
  for (unsigned round = 0, quiet = 0; round < kMostRounds && quiet < 2; round++) {
    await_grace_period();
    quiet = drain_every_core() ? 0 : quiet + 1;
  }
}
