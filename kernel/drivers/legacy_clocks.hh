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

// The battery-backed clock, in seconds since 1970.
i64 read_real_time_clock();
