#include "kernel/time/calibration.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/time/legacy_clocks.hh"

namespace {

using Wide = unsigned __int128;

u64 cycles_per_second;
const char* source = "CPUID";
u64 alarm_multiplier;  // timer counts in a nanosecond, shifted like ClockScale's

struct Sample {
  u64 cycles;
  u32 value;
};

// Firmware or a hypervisor may take the processor away in mid-reading, so keep the quickest of
// many.
Sample sample(u32 (*read)()) {
  Sample best{};
  u64 best_spread = UINT64_MAX;
  for (unsigned tries = 0; tries < 32; tries++) {
    u64 before = cpu::timestamp();
    u32 value = read();
    u64 spread = cpu::timestamp() - before;
    if (spread < best_spread) best = {before + spread / 2, value}, best_spread = spread;
  }
  return best;
}

u64 measure_against(const ReferenceClock& clock) {
  constexpr unsigned kFractionOfSecond = 50;
  auto since = [&](Sample start, u32 value) -> u64 { return (value - start.value) & clock.mask; };
  Sample start = sample(clock.read);
  while (since(start, clock.read()) < clock.hertz / kFractionOfSecond) continue;
  Sample end = sample(clock.read);
  return Wide{end.cycles - start.cycles} * clock.hertz / since(start, end.value);
}

u64 find_timestamp_rate() {
  constexpr u32 kCrystalLeaf = 0x15, kFrequencyLeaf = 0x16;
  if (const ReferenceClock* clock = find_reference_clock()) {
    source = clock->name;
    return measure_against(*clock);
  }
  cpu::Leaf crystal = cpu::identify(kCrystalLeaf);
  if (crystal.eax && crystal.ebx && crystal.ecx)
    return u64{crystal.ecx} * crystal.ebx / crystal.eax;
  if (u64 megahertz = cpu::identify(kFrequencyLeaf).eax) return megahertz * 1'000'000;
  source = nullptr;
  return 2'000'000'000;
}

// The boot core answers each question with its counter.
enum class Step : u8 { kWaiting, kAsked, kInStep, kOutOfStep };
std::atomic<Step> step;
std::atomic<u64> boot_core_cycles;

// Read after the loads that precede it.
u64 ordered_timestamp() {
  asm volatile("mfence; lfence" : : : "memory");
  return cpu::timestamp();
}

}  // namespace

u64 timestamp_hertz() { return cycles_per_second; }
const char* calibration_source() { return source; }

void calibrate_clocks() {
  u64 origin = cpu::timestamp();
  apic::set_timer(UINT32_MAX);
  Sample start = sample(apic::timer_count);
  cycles_per_second = find_timestamp_rate();
  clock_page.scale = {origin, (u64{kSecond} << ClockScale::kShift) / cycles_per_second};
  spin_for(kMillisecond);
  Sample end = sample(apic::timer_count);
  apic::set_timer(0);

  u64 elapsed = Wide{end.cycles - start.cycles} * kSecond / cycles_per_second;
  alarm_multiplier = (Wide{start.value - end.value} << ClockScale::kShift) / elapsed;
  set_wall_clock(read_real_time_clock() * kSecond);
}

void set_alarm(Nanoseconds delay) {
  Wide counts = Wide(std::max<Nanoseconds>(delay, 0)) * alarm_multiplier >> ClockScale::kShift;
  apic::set_timer(std::min<Wide>(counts + 1, UINT32_MAX));
}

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
  constexpr u32 kTimestampMsr = 0x10;
  for (unsigned round = 0; round < 16; round++) {
    u64 asked = cpu::timestamp();
    step.store(Step::kAsked);
    while (step.load() == Step::kAsked) relax();
    u64 theirs = boot_core_cycles.load();
    u64 heard = ordered_timestamp();
    if (theirs < asked || theirs > heard) {
      cpu::write_msr(kTimestampMsr, cpu::timestamp() + theirs - (asked + (heard - asked) / 2));
    } else if (round > 0) {
      return step.store(Step::kInStep);
    }
  }
  step.store(Step::kOutOfStep);
}
