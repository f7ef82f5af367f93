// Finding out how fast the processor's counters run, and getting the cores' counters in step.
#pragma once

#include "kernel/time/clock.hh"

// Starts the monotonic and wall clocks.
void calibrate_clocks();
u64 timestamp_hertz();
// Null if there was no clock to go by, and the rate is a guess.
const char* calibration_source();

// Makes this core's timer interrupt after `delay`, or sooner if it cannot count so far.
void set_alarm(Nanoseconds delay);
void cancel_alarm();

// The boot core and a core that has just started call these at the same time. The first returns
// false if the new core's counter cannot be brought into step.
bool share_clock_with_new_core();
void adopt_boot_core_clock();
