// The clocks whose rates are fixed by the PC's design.
#pragma once

#include "kernel/lib/base.hh"

// Something to calibrate other counters by.
struct ReferenceClock {
  const char* name;
  u64 hertz;
  u32 mask;  // it counts up, and wraps after this
  u32 (*read)();
};
// The HPET, the ACPI timer or the PIT: the first that the machine has and that runs.
const ReferenceClock* find_reference_clock();

// Raises an ISA line this often, or if the HPET cannot do it, at least 18 times a second. Zero
// stops it. The reference clock is no use afterwards.
inline constexpr unsigned kPeriodicTimerLine = 0;
void set_periodic_timer(unsigned hertz);

// The battery-backed clock, in seconds since 1970.
i64 read_real_time_clock();
