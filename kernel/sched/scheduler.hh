// Running, sleeping and waking. Each core has its own queue of runnable threads.
//
// Everything here that can give up the core is a safe point: borrowed pointers die in it, and the
// caller holds no spin lock.
#pragma once

#include "kernel/lib/check.hh"
#include "kernel/sched/thread.hh"

// For whatever may sleep, even if it seldom does: checked builds then treat it as if it had.
inline void note_safe_point() {
  if (kChecked) epoch::safe_points.set(epoch::safe_points.get() + 1);
  if (kSanitized) checker::safe_point();
}

// Sleeps until wake() or the deadline, or not at all if wake() came since the last sleep. The
// caller tests its own condition, in a loop.
void sleep_until(Nanoseconds deadline = kForever);
// The thread is borrowed, or known to be alive. The caller may hold spin locks.
void wake(Thread& thread);
// Wakes the thread, and if it is in user mode makes it enter the kernel and look at its signals.
void alert(Thread& thread);

// Lets other runnable threads go first.
void yield();
// For long loops: takes interrupts, passes an epoch if one is due, and gives way if the thread's
// turn is over. It costs some tens of instructions.
void yield_point();
// The same, for a core that has just taken its interrupts.
void attend_to_tick();

// Sleeps until every core has passed a safe point and flushed its Refcache deltas.
void await_grace_period();
// Sleeps until deferred frees and work are finished and every core's caches are back in the pool.
void reclaim_memory();

// EINVAL if the set has no running core.
Result<> set_affinity(Thread& thread, const CoreSet& cores);

struct CoreTimes {
  Nanoseconds user, nice, system, idle;  // `nice` is the part of `user` at a low priority
  Nanoseconds waiting;                   // of all the threads that have waited for the core
  u64 context_switches, idle_turns;      // the second counts switches to the idle loop
  unsigned runnable;                     // running or waiting to
};
CoreTimes core_times(unsigned core);

// For the code that makes and ends threads.
enum class Placement : u8 {
  kBehindCaller,  // on this core and no other, so not before the caller gives it up
  kThisCore,      // unless others are already waiting here
  kIdleCore,
};
void start_thread(Thread& thread, Placement placement);
// A new thread calls this first of all.
void finish_switch();
// Gives up the core for the last time. The next thread to run here calls finish_exit().
[[noreturn]] void switch_after_exit();
// Turns the caller into this core's idle thread.
[[noreturn]] void run_scheduler();
