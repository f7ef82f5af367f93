/* A test's other tasks: children, threads and sleepers.
 *
 * Each lives on the core of one of the two callers, which its step names. So two calls that wake
 * different tasks do not meet on a third core's run queue. */
#ifndef USER_COMMUTER_TASKS_H
#define USER_COMMUTER_TASKS_H

#include "call.h"
#include "script.h"

/* Before each test is forked. */
void forget_tasks(const struct script* next);

/* child NAME: CALLER running|zombie|reaped. The variable is its process id. */
void make_child(const struct step* step);

/* thread NAME: CALLER */
void make_thread(const struct step* step);

/* sleeper CALLER: CALL. A thread that makes a call which blocks. */
void make_sleeper(const struct step* step);

/* call NAME: CALL. A call that may never return, such as exit, is left to a child or a thread.
 * The caller yields its core to that task, and ends the trace when it has the core again. */
void delegate_call(struct call* call, const struct step* step);

#endif
