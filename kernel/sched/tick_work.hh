// What a core does at its first safe point after a tick: it passes an epoch, frees what is due, and
// balances its run queue. A thread that waits for memory asks other cores to do that early.
#pragma once

// For the tick, which also ends the time slice.
void request_tick_work();
// Whether a tick, or another core, has left work for run_tick_work().
bool tick_work_is_due();
// At a safe point. Returns true if a time slice has ended.
bool run_tick_work();

// Sleeps until every core has emptied its caches. Returns whether any has more to free later.
bool drain_every_core();
