// When the running thread must give up its core: at a tick, if another is further behind, and as
// soon as a thread that is well behind it wakes. Interrupts and wakers only ask for a decision,
// which the core makes at its next safe point.
#pragma once

#include "kernel/sched/thread.hh"

// At each switch. It charges the leaving thread for its turn.
void begin_turn(Thread& leaving, Nanoseconds now);

// The thread has been woken on this core, and is first in its queue.
void consider_preemption_by(const Thread& woken);
// Has a core decide at its next safe point.
void request_preemption(unsigned core);
bool turn_is_contested();

// The core is about to decide. It charges the thread for its turn so far, and gives the time.
Nanoseconds begin_review(Thread& running);
// At a safe point: whether the running thread should give up the core.
bool turn_is_over(bool has_ticked);
// For when one thread preempts and others are left waiting, which may have woken with it.
void review_next_turn();
