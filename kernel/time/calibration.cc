#include "kernel/time/calibration.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/time/legacy_clocks.hh"
#include "kernel/time/timestamp_correction.hh"
#include "kernel/time/timestamp_rate.hh"

namespace {

using Wide = unsigned __int128;

TimestampRate rate;
u64 alarm_multiplier;  // timer counts in a nanosecond, shifted like ClockScale's
u64 cycle_multiplier;  // the same for the time-stamp counter
PER_CORE PerCore<bool> uses_deadlines;

constexpr cpu::Feature kCanAdjust{7, &cpu::Leaf::ebx, 1};
constexpr u32 kTimestampMsr = 0x10, kAdjustMsr = 0x3b;

// The boot core answers each question with its counter.
enum class Step : u8 { kWaiting, kAsked, kInStep, kOutOfStep };
std::atomic<Step> step;
std::atomic<u64> boot_core_cycles;

// Read after the loads that precede it.
u64 ordered_timestamp() {
  asm volatile("mfence; lfence" : : : "memory");
  return cpu::timestamp();
}

void advance_timestamp(i64 cycles, TimestampCorrection& correction) {
  if (cpu::has(kCanAdjust)) return cpu::write_msr(kAdjustMsr, cpu::read_msr(kAdjustMsr) + cycles);
  i64 distance = correction.step_for(cycles);
  cpu::write_msr(kTimestampMsr, cpu::timestamp() + distance);
}

// Under old microcode, some of Intel's processors miss deadlines once their counter is adjusted.
void choose_timer() {
  if (!cpu::in_use.deadline_timer) return;
  if (cpu::has(kCanAdjust) && !cpu::has(cpu::kHypervisor) && cpu::read_msr(kAdjustMsr)) return;
  apic::use_deadlines();
  uses_deadlines.set(true);
}

}  // namespace

u64 timestamp_hertz() { return rate.hertz; }
const char* calibration_source() { return rate.source; }

void calibrate_clocks() {
  u64 origin = cpu::timestamp();
  apic::set_timer(UINT32_MAX);
  CounterSample start = sample_counter(apic::timer_count);
  rate = find_timestamp_rate();
  if (apic::timer_count() < UINT32_MAX / 2) {  // a slow source took so long that it could run out
    apic::set_timer(UINT32_MAX);
    start = sample_counter(apic::timer_count);
  }
  clock_page.scale = {origin, (u64{kSecond} << ClockScale::kShift) / rate.hertz};
  spin_for(kMillisecond);
  CounterSample end = sample_counter(apic::timer_count);
  apic::set_timer(0);

  u64 elapsed = Wide{end.cycles - start.cycles} * kSecond / rate.hertz;
  alarm_multiplier = (Wide{start.value - end.value} << ClockScale::kShift) / elapsed;
  cycle_multiplier = (Wide{rate.hertz} << ClockScale::kShift) / kSecond;
  choose_timer();
  set_wall_clock(read_real_time_clock() * kSecond);
}

void set_alarm(Nanoseconds delay) {
  auto counts = [delay](u64 multiplier, u64 most) -> u64 {
    Wide whole = Wide(std::max<Nanoseconds>(delay, 0)) * multiplier >> ClockScale::kShift;
    return std::min<Wide>(whole + 1, most);
  };
  if (!uses_deadlines.get()) return apic::set_timer(counts(alarm_multiplier, UINT32_MAX));
  apic::set_deadline(cpu::timestamp() + counts(cycle_multiplier, u64{1} << 48));
}

void cancel_alarm() { uses_deadlines.get() ? apic::set_deadline(0) : apic::set_timer(0); }

bool share_clock_with_new_core() {
  for (Step seen; (seen = step.load()) < Step::kInStep; relax()) {
    if (seen != Step::kAsked) continue;
    boot_core_cycles.store(ordered_timestamp());
    step.store(Step::kWaiting);
  }
  return step.exchange(Step::kWaiting) == Step::kInStep;
}

// The counters agree, as far as anything can tell, if the answer falls between the asking and the
// hearing of it. The first round finds cold caches, and so proves little.
void adopt_boot_core_clock() {
  TimestampCorrection correction;
  for (unsigned round = 0; round < 16; round++) {
    u64 asked = cpu::timestamp();
    step.store(Step::kAsked);
    while (step.load() == Step::kAsked) relax();
    u64 theirs = boot_core_cycles.load();
    u64 heard = ordered_timestamp();
    if (round == 0) continue;
    if (theirs >= asked && theirs <= heard) {
      choose_timer();
      return step.store(Step::kInStep);
    }
    advance_timestamp(static_cast<i64>(theirs - (asked + (heard - asked) / 2)), correction);
  }
  step.store(Step::kOutOfStep);
}
