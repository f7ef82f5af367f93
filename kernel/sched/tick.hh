// The tick: the interrupt that a busy core takes every kTick, for accounting and time slices.
#pragma once

#include "kernel/lib/hook.hh"
#include "kernel/sched/thread.hh"

// Each core calls the first at a safe point after each tick, and the second before it stops
// ticking. They must not sleep, and may queue Work.
inline HookList<void()> tick_hooks, tick_stop_hooks;
// Each core calls these before it passes an epoch, which it may also do between ticks.
inline HookList<void()> pass_hooks;
// In the interrupt, once a program's thread that is not exiting has been charged for a tick.
inline HookList<void(Thread&)> user_tick_hooks;

void handle_timer_interrupt(const TrapFrame& frame);

// For an idle core, which then holds up no epoch. It goes on ticking if it has a backlog.
void try_to_stop_ticking();
// Comes first when an interrupt finds the core in the kernel, where it may have been idle.
void resume_ticking();

// When a core is next due to tick, or kForever. An NMI may ask.
Nanoseconds next_tick(unsigned core);

struct SampledTimes {
  Nanoseconds user, nice, system, waiting;
};
SampledTimes sampled_times(unsigned core);
