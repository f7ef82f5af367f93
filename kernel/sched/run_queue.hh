// The queues of runnable tasks, one for each core, and the choice of core.
//
// Tasks that are pinned to their cores write only those cores' queues. Others are spread out by
// waking them on idle cores, by cores that steal as they fall idle, and by busy cores at each tick.
#pragma once

#include "kernel/task/task.hh"

namespace run_queue {

// The task is off its core.
void add(Task& task, Placement placement);
// Back where it last ran, unless that core is busy and another is idle.
void add_woken(Task& task);

Task* take();
// For the idle loop. If this returns null, the next task to be added here interrupts the core.
Task* take_or_steal();

// Hands a waiting task to a core that has less to do.
void balance();

unsigned length(unsigned core);

}  // namespace run_queue
