// Reports a core that stays in the kernel and takes no interrupts.
//
// It counts the seconds in which it has found the core so, and not the time that has passed: under
// emulation a core may simply not have been run.
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/debug/nmi_timer.hh"
#include "kernel/log/backtrace.hh"
#include "kernel/log/log.hh"
#include "kernel/sched/tick.hh"
#include "kernel/task/task.hh"

namespace watchdog {
namespace {

constexpr u64 kDefaultSeconds = 10;
u64 patience;  // in seconds; zero if it is off
bool panics;

struct Stall {
  Nanoseconds missed_tick, last_seen;
  u64 seconds;
};
PER_CORE PerCore<Stall> stalls;

void report(const TrapFrame& frame) {
  static std::atomic<bool> reporting;  // taken only in NMIs, which do not nest
  while (reporting.exchange(true)) __builtin_ia32_pause();
  EmergencyConsole console;
  const Task* task = running_task();
  console.print("\nwatchdog: core %u has been stuck for %lu s", this_core(), patience);
  if (task) console.print(", running %s[%d]", task->name.data(), task->tid);
  console.print(", in\n");
  Backtrace::of(frame).print(console);
  reporting.store(false);
  if (panics) panic("core %u is stuck", this_core());
}

}  // namespace

bool start() {
  if (boot_info().option("nowatchdog")) return false;
  panics = boot_info().option("nmi_watchdog") == "panic";
  patience = boot_info().number("watchdog_thresh").value_or(kDefaultSeconds);
  return patience > 0;
}

bool suspects(unsigned core) {
  return patience > 0 && next_tick(core) < monotonic_now() - kSecond / 2;
}

void examine(const TrapFrame& frame) {
  constexpr Nanoseconds kAboutASecond = 900 * kMillisecond;
  if (takes_interrupts(frame)) return;
  Stall& own = *stalls;
  Nanoseconds now = monotonic_now(), missed_tick = next_tick(this_core());
  if (own.missed_tick != missed_tick) own = {missed_tick};
  if (now - own.last_seen < kAboutASecond) return;
  own.last_seen = now;
  if (++own.seconds == patience) report(frame);
}

}  // namespace watchdog
