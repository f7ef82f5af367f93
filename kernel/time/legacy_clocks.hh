// The clocks whose rates are fixed by the PC's design.
#pragma once

#include "kernel/lib/base.hh"

// Something to calibrate other counters by.
struct ReferenceClock {
  u64 hertz;
  u32 mask;  // it counts up, and wraps after this
  u32 (*read)();
};
// One that the machine seems to have may still not run.
std::optional<ReferenceClock> start_hpet();
std::optional<ReferenceClock> start_acpi_timer();
std::optional<ReferenceClock> start_pit();

// Raises an ISA line this often, or if the HPET cannot do it, at least 18 times a second. Zero
// stops it. The reference clock is no use afterwards.
inline constexpr unsigned kPeriodicTimerLine = 0;
void set_periodic_timer(unsigned hertz);

// The battery-backed clock, in seconds since 1970, or zero if there is none.
i64 read_real_time_clock();
bool real_time_clock_runs();
// Something that changes as each of its seconds begins.
u8 real_time_clock_second();
