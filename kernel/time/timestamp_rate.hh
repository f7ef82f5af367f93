// How fast the time-stamp counter runs, by the best source that the machine has.
#pragma once

#include "kernel/lib/base.hh"

struct TimestampRate {
  u64 hertz;
  const char* source;  // null if there was none, and the rate is a guess
};
TimestampRate find_timestamp_rate();

// A reading of some other counter, and when it was taken.
struct CounterSample {
  u64 cycles;
  u32 value;
};
CounterSample sample_counter(u32 (*read)());
