// Futexes, as the end of a thread or of its program needs them.
#pragma once

class Task;

// Marks the robust mutexes that the task, which is the caller, holds as abandoned. It is a safe
// point.
void abandon_robust_locks(Task& task);
// Lets the waiters for each PI futex that has this owner take it over.
void abandon_pi_locks(int tid);
// Does both, and clears and wakes the task's clear_child_tid word.
void release_futexes(Task& task);
