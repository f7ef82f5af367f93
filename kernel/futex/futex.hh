// Futexes, as the rest of the kernel needs them.
#pragma once

class Task;

// Marks the robust mutexes that the task, which is the caller, holds as abandoned. It is a safe
// point.
void abandon_robust_locks(Task& task);
// Lets the waiters for each PI futex that has this owner take it over.
void abandon_pi_locks(int tid);
// Does both, and clears and wakes the task's clear_child_tid word.
void release_futexes(Task& task);

// Gives the task a real-time priority of its own, or zero. It may go on inheriting a higher one,
// and the owner of a PI futex for which it waits inherits from it. The task may be borrowed.
void set_own_rank(Task& task, unsigned rank);
