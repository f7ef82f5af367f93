// The choice of a core for a runnable thread. A core of the same socket always comes first.
//
// Threads that are pinned to their cores write only those cores' queues. Others are spread out by
// waking them on idle cores, by cores that steal as they fall idle, and by busy cores at each tick.
#pragma once

#include "kernel/sched/run_queue.hh"

// For these two, the thread is off its core. It goes back where it last ran, unless that core is
// busy and another is idle.
void requeue_woken(Thread& thread);
void requeue_runnable(Thread& thread);
// For a thread whose affinity has changed. It would move when it next ran, but behind a real-time
// thread that may be never. It must not have been started behind its caller.
void requeue_if_held_up(Thread& thread);

// For the idle loop. If this returns null, the next thread to be queued here interrupts the core.
Thread* take_or_steal();

// Hands waiting threads to cores that have less weight on them.
void balance_load();
// Hands waiting real-time threads to cores that run lower ranks. False if one that may move is
// left.
bool push_real_time();
