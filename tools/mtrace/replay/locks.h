/* Locks, which cores take in whatever order they reach them. How a core waits depends on the lock:
 *
 * - for a kernel's lock or a ticket lock it queues, and is handed the lock in its turn;
 * - for a program's spin lock it watches the line, and races all the others at each release;
 * - for a program's mutex it sleeps on a futex, and once woken races whoever is running. */
#ifndef MTRACE_REPLAY_LOCKS_H
#define MTRACE_REPLAY_LOCKS_H

#include "cores.h"

enum outcome {
  OUTCOME_DONE,    /* with the event */
  OUTCOME_GO_ON,   /* in another phase */
  OUTCOME_BLOCKED, /* until another core makes this one ready */
};

/* Each is for a core whose next event takes or releases a lock, and whose phase has come. */
enum outcome try_lock(struct core* core);
enum outcome look_at_lock(struct core* core);
enum outcome sleep_on_lock(struct core* core);
void release_lock(struct core* core);

/* The one that its next event releases. */
bool holds_lock(const struct core* core);

/* Returns the core that keeps this one blocked, or NULL. */
struct core* blocker_of(const struct core* core);

/* Gives a blocked core the lock that it wants, though another holds it. */
void break_lock(struct core* core, double now);

/* The number of times that this was needed. */
extern uint64_t broken_locks;

#endif
