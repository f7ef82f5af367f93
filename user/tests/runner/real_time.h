/* Shorthand for tests of real-time threads. They keep to one CPU, where the order of events follows
 * from the priorities alone. */
#ifndef USER_TESTS_RUNNER_REAL_TIME_H
#define USER_TESTS_RUNNER_REAL_TIME_H

#include <stdatomic.h>

#include "lib/placement.h"
#include "tests/runner/tasks.h"

enum { BOSS = 90 };

/* Pins the caller, and puts it under SCHED_FIFO at the priority BOSS. */
void become_boss(void);

/* Starts a process that runs the block that follows under this policy. It begins when its priority
 * allows. */
#define CHILD_UNDER(pid, policy, priority)        \
  const pid_t pid = fork_under(policy, priority); \
  for (; is_child(pid); _exit(0))
pid_t fork_under(int policy, int priority);

/* Sleeps until the process does. */
void let_run(pid_t pid);
/* Waits for every child to succeed. */
void reap_all(void);
/* With what it has inherited, or zero if it is not real-time. */
int priority_in_force(pid_t pid);

/* A record of events, a letter for each, which the boss's children share. */
void note(char event);
const char* events(void);

#endif
