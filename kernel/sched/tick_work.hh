// What a core does at its first safe point after a tick: it passes an epoch, frees what is due, and
// balances its run queue. A thread that waits for memory asks other cores to do that early.
#pragma once

#include "kernel/arch/cpu/core.hh"

// How many turns come before that of a thread that a timer has woken here. A long loop in the
// kernel ends its turn early while there are any.
extern PerCore<unsigned> hastened_turns;
inline bool take_hastened_turn() {
  unsigned turns = hastened_turns.get();
  if (turns > 0) hastened_turns.set(turns - 1);
  return turns > 0;
}

// For the tick, which also ends the time slice.
void request_tick_work();
// Whether a tick, or another core, has left work for run_tick_work().
bool tick_work_is_due();
// At a safe point. Returns true if a time slice has ended.
bool run_tick_work();

// Sleeps until every core has emptied its caches. Returns whether any has more to free later.
bool drain_every_core();
