// How busy the machine is.
#pragma once

#include "kernel/lib/base.hh"

// The number of runnable tasks, averaged over one, five and fifteen minutes, in fixed point.
inline constexpr unsigned kLoadShift = 16;
std::array<u64, 3> load_averages();
void start_load_average();

unsigned count_runnable_tasks();
// It visits every process.
unsigned count_tasks();
