// What each busy core does every kTick: accounting, epochs, and the upkeep of its caches.
#pragma once

#include "kernel/time/clock.hh"

// Whether a tick, or another core, has left work for run_tick_work().
bool tick_work_is_due();
// At a safe point. Returns true if a time slice has ended.
bool run_tick_work();

// For an idle core, which then holds up no epoch. It goes on ticking if it has a backlog.
void try_to_stop_ticking();

// When a core is next due to tick, or kForever. An NMI may ask.
Nanoseconds next_tick(unsigned core);

struct SampledTimes {
  Nanoseconds user, nice, system;
};
SampledTimes sampled_times(unsigned core);
