// What a hypervisor or the processor says of the time-stamp counter's rate. Each gives hertz, or
// zero if it has nothing to say.
#pragma once

#include "kernel/lib/base.hh"

u64 rate_from_hypervisor();
u64 rate_from_crystal();
// The frequency that the processor was sold at, which is within about a percent of the counter's.
u64 nominal_rate();

// Hyper-V's counter of tenths of a microsecond, for a guest that is not told the rate.
bool has_hyperv_counter();
u32 read_hyperv_counter();
