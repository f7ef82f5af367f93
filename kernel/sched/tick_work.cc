#include "kernel/sched/tick_work.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/irq/shootdown.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"
#include "kernel/mem/stack.hh"
#include "kernel/sched/placement.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sched/tick.hh"
#include "kernel/sched/work.hh"

namespace {

struct alignas(kCacheLine) TickWork {
  static constexpr u8 kAll = 1, kPassOnly = 2;
  bool slice_over;

  // Other cores' requests, and the answers.
  std::atomic<u8> due;
  std::atomic<bool> had_backlog;
  std::atomic<u64> drains_done;
};
PER_CORE PerCore<TickWork> tick_work;

alignas(kCacheLine) std::atomic<u64> drains_wanted;

constexpr Nanoseconds kPollingInterval = 50 * kMicrosecond;

void expedite(unsigned core) {
  if (tick_work.on(core).due.exchange(TickWork::kAll) != TickWork::kAll) interrupt_core(core);
}

// An idle core does not tick, and would sit on its cached pages while others are refused.
void announce_shortage() {
  alignas(kCacheLine) static std::atomic<bool> announced;
  bool is_short = memory_is_short();
  if (announced.load(relaxed) == is_short || announced.exchange(is_short) || !is_short) return;
  for (unsigned core = 0; core < core_count(); core++) {
    if (core != this_core()) expedite(core);
  }
}

// Returns whether more is due.
bool free_batch() { return epoch::reclaim_batch() || free_ripe_pages() || take_in_freed_objects(); }

// What is due, beyond what the thread that happened to be running should be kept for.
class Leftovers final : public Work {
  void run() override {
    while (run_leftover_batch()) yield_point();
  }
  // mtrace knows this function by its name.
  [[gnu::noipa]] static bool run_leftover_batch() { return free_batch(); }
};
PER_CORE PerCore<std::optional<Leftovers>> leftovers;

// Waking the worker might drive the running thread to another core, so while that has the core to
// itself it does a few milliseconds' worth.
void free_what_is_due() {
  constexpr unsigned kMostBatches = 64;
  for (unsigned batches = 1; free_batch(); batches++) {
    cpu::take_interrupts();
    note_safe_point();
    if (batches == kMostBatches || run_queues->length() > 0)
      return (*leftovers ? **leftovers : leftovers->emplace()).queue();
  }
}

void pass_epoch_and_free() {
  pass_hooks.call();
  epoch::report_safe_point();
  serve_eventual_flushes();
  ripen_retired_pages();
  free_what_is_due();
  send_freed_objects();
}

void pass_and_answer() {
  announce_shortage();
  u64 drains = drains_wanted.load(acquire);  // pairs with drain_every_core()
  bool asked = drains != tick_work->drains_done.load(relaxed);
  if (asked || memory_is_short()) drain_stack_cache();
  tick_hooks.call();
  pass_epoch_and_free();
  if (asked || memory_is_short()) {
    drain_slabs();
    drain_page_cache();
  }
  if (!asked) return;
  tick_work->had_backlog.store(epoch::has_backlog() || has_retired_pages(), relaxed);
  tick_work->drains_done.store(drains, release);
}

// Between two ticks a busy core can retire megabytes of objects, which would all have left its
// cache before they were used again. So it passes sooner, but only while no other core is busy:
// otherwise calls that commute would share the clock's lines, in proportion to their number.
const Hook pass_early(slab_growth_hooks, [] {
  if (epoch::quorum_size() != 1 || !epoch::has_backlog()) return;
  u8 nothing = 0;
  if (tick_work->due.compare_exchange_strong(nothing, TickWork::kPassOnly)) request_attention();
});

// Has the cores that are `late` do their tick work now, until `done()`.
void expedite_until(auto done, auto late) {
  for (pass_and_answer(); !done(); pass_and_answer()) {
    bool waiting = false;
    for (unsigned core = 0; core < core_count(); core++) {
      if (core == this_core() || !late(core)) continue;
      expedite(core);
      waiting = true;
    }
    if (waiting) sleep_until(monotonic_now() + kPollingInterval);
  }
}

bool any_core(auto test) {
  for (unsigned core = 0; core < core_count(); core++) {
    if (test(core)) return true;
  }
  return false;
}

}  // namespace

void request_tick_work() {
  tick_work->slice_over = true;
  tick_work->due.store(TickWork::kAll, relaxed);
  request_attention();
}

bool tick_work_is_due() { return tick_work->due.load(relaxed); }

// mtrace knows this function by its name.
[[gnu::noipa]] bool run_tick_work() {
  if (tick_work->due.exchange(0) == TickWork::kPassOnly) {
    if (epoch::awaits(this_core())) pass_epoch_and_free();
    return false;
  }
  pass_and_answer();
  balance_load();
  return std::exchange(tick_work->slice_over, false);
}

bool drain_every_core() {
  u64 request = drains_wanted.fetch_add(1) + 1;
  // Acquire: pairs with pass_and_answer().
  auto late = [&](unsigned core) { return tick_work.on(core).drains_done.load(acquire) < request; };
  expedite_until([&] { return !any_core(late); }, late);
  return any_core([](unsigned core) { return tick_work.on(core).had_backlog.load(relaxed); });
}

[[gnu::noinline]] void await_grace_period() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  u64 end = epoch::now() + epoch::kGrace;
  expedite_until([end] { return epoch::now() >= end; }, epoch::awaits);
}
