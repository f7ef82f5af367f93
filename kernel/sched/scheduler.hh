// Running, sleeping and waking. Each core has its own queue of runnable tasks.
//
// Everything here that can give up the core is a safe point: borrowed pointers die in it, and the
// caller holds no spin lock.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/lib/result.hh"
#include "kernel/time/clock.hh"

class Task;

extern "C" PerCore<Task*> running_task;
inline Task& current_task() { return *running_task.get(); }

// Sleeps until wake() or the deadline, or not at all if wake() came since the last sleep. The
// caller tests its own condition, in a loop.
void sleep_until(Nanoseconds deadline = kForever);
// The task is borrowed, or known to be alive. The caller may hold spin locks.
void wake(Task& task);
// Wakes the task, and if it is in user mode makes it enter the kernel and look at its signals.
void alert(Task& task);

// Lets other runnable tasks go first.
void yield();
// For long loops: takes interrupts, passes an epoch if one is due, and yields if the slice is
// over. It costs some tens of instructions.
void yield_point();

// Sleeps until every core has passed a safe point and flushed its Refcache deltas.
void await_grace_period();
// Sleeps until deferred frees are finished and every core's caches are back in the pool.
void reclaim_memory();

// EINVAL if the set has no running core.
Result<> set_affinity(Task& task, const CoreSet& cores);

struct CoreTimes {
  Nanoseconds user, nice, system, idle;  // `nice` is the part of `user` at a low priority
  u64 context_switches;
  unsigned runnable;  // running or waiting to
};
CoreTimes core_times(unsigned core);

// For the code that makes and ends tasks.
enum class Placement : u8 {
  kNext,      // on this core, as soon as the caller gives it up
  kThisCore,  // unless others are already waiting here
  kIdleCore,
};
void start_task(Task& task, Placement placement);
[[noreturn]] void leave_for_good();
// Turns the caller into this core's idle task.
[[noreturn]] void run_scheduler();
