// The queues of runnable threads, one for each core, and the choice of core.
//
// Threads that are pinned to their cores write only those cores' queues. Others are spread out by
// waking them on idle cores, by cores that steal as they fall idle, and by busy cores at each tick.
#pragma once

#include "kernel/sched/scheduler.hh"

namespace run_queue {

// The thread is off its core.
void add(Thread& thread, Placement placement);
// Back where it last ran, unless that core is busy and another is idle.
void add_woken(Thread& thread);

Thread* take();
// For the idle loop. If this returns null, the next thread to be added here interrupts the core.
Thread* take_or_steal();

// Hands a waiting thread to a core that has less to do.
void balance();

unsigned length(unsigned core);

}  // namespace run_queue
