#include "kernel/time/timestamp_rate.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/time/legacy_clocks.hh"
#include "kernel/time/stated_rate.hh"

namespace {

// No processor counts this far in a second.
constexpr u64 kOverASecond = 8'000'000'000;

// Zero if the clock is absent, or stops.
u64 measure_against(const std::optional<ReferenceClock>& clock) {
  constexpr unsigned kFractionOfSecond = 50, kMostReadingsAlike = 10'000;
  if (!clock) return 0;
  CounterSample start = sample_counter(clock->read);
  auto since_start = [&](u32 value) -> u64 { return (value - start.value) & clock->mask; };
  for (u64 ticks = 0, alike = 0; ticks < clock->hertz / kFractionOfSecond;) {
    u64 before = std::exchange(ticks, since_start(clock->read()));
    alike = ticks == before ? alike + 1 : 0;
    if (alike == kMostReadingsAlike) return 0;
  }
  CounterSample end = sample_counter(clock->read);
  u64 ticks = since_start(end.value);
  return ticks ? static_cast<unsigned __int128>(end.cycles - start.cycles) * clock->hertz / ticks
               : 0;
}

u64 measure_against_hyperv() {
  return has_hyperv_counter() ? measure_against({{10'000'000, ~0U, read_hyperv_counter}}) : 0;
}

// When the real-time clock's next second begins, or zero.
u64 await_second() {
  u64 start = cpu::timestamp();
  for (u8 first = real_time_clock_second(); real_time_clock_second() == first;) {
    if (cpu::timestamp() - start > kOverASecond) return 0;
  }
  return cpu::timestamp();
}

// It takes up to two seconds.
u64 measure_against_real_time_clock() {
  u64 start = real_time_clock_runs() ? await_second() : 0, end = start ? await_second() : 0;
  return end ? end - start : 0;
}

struct RateSource {
  const char* name;
  u64 (*hertz)();
};
// A stated rate comes before the PIT, which hypervisors imitate poorly and new chipsets may stop.
constexpr RateSource kRateSources[] = {
    {"the HPET", [] { return measure_against(start_hpet()); }},
    {"the ACPI timer", [] { return measure_against(start_acpi_timer()); }},
    {"the hypervisor", [] { return rate_from_hypervisor() ?: measure_against_hyperv(); }},
    {"CPUID", rate_from_crystal},
    {"the PIT", [] { return measure_against(start_pit()); }},
    {"the real-time clock", measure_against_real_time_clock},
    {"CPUID's nominal frequency", nominal_rate},
};

}  // namespace

// Firmware or a hypervisor may take the processor away in mid-reading, so keep the quickest of
// many.
CounterSample sample_counter(u32 (*read)()) {
  CounterSample best{};
  u64 best_spread = UINT64_MAX;
  for (unsigned tries = 0; tries < 32; tries++) {
    u64 before = cpu::timestamp();
    u32 value = read();
    u64 spread = cpu::timestamp() - before;
    if (spread < best_spread) best = {before + spread / 2, value}, best_spread = spread;
  }
  return best;
}

TimestampRate find_timestamp_rate() {
  constexpr u64 kSlowest = 1'000'000, kGuess = 2'000'000'000;
  for (const RateSource& source : kRateSources) {
    if (u64 hertz = source.hertz(); hertz >= kSlowest) return {hertz, source.name};
  }
  return {kGuess, nullptr};
}
