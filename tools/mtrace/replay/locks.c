#include "locks.h"

#include "causes.h"
#include "machine.h"

enum waiting { QUEUEING, QUEUEING_ASLEEP, SPINNING, SLEEPING };

struct lock {
  struct core* holder;
  const struct core* last_holder;
  GQueue waiters;
  bool contested; /* several cores have held it */
  bool flagged;   /* a mutex whose next release must enter the kernel */
};

uint64_t broken_locks;

static GHashTable* locks;

__attribute__((constructor)) static void make_table(void) { locks = table_new(); }

static const struct event* event_of(const struct core* core) { return &core->events[core->next]; }

static struct lock* lock_of(const struct core* core) {
  const struct event* event = event_of(core);
  const uint64_t physical = (uint64_t)event->line * LINE_SIZE + event->address % LINE_SIZE;
  return table_obtain(locks, physical, sizeof(struct lock));
}

static enum waiting waiting_of(const struct core* core) {
  const struct event* event = event_of(core);
  if (event->lock == LOCK_TICKET) return QUEUEING;
  if (!is_kernel_access(event)) return event->lock == LOCK_MUTEX ? SLEEPING : SPINNING;
  return event->lock == LOCK_MUTEX && machine.kernel_mutexes_sleep ? QUEUEING_ASLEEP : QUEUEING;
}

static void lose(struct core* core, double cycles) {
  spend(core, LOCKS, cycles);
  charge_lock(core->number, event_of(core), cycles, false);
}

static enum outcome block(struct core* core, struct lock* lock) {
  g_queue_push_tail(&lock->waiters, core);
  core->wants = lock;
  locked_out_cores++;
  return OUTCOME_BLOCKED;
}

static void resume(struct core* core, enum phase phase, double time) {
  lose(core, MAX(0, time - core->clock));
  core->wants = NULL;
  locked_out_cores--;
  core->phase = phase;
  make_ready(core);
}

enum outcome try_lock(struct core* core) {
  struct lock* lock = lock_of(core);
  const enum waiting waiting = waiting_of(core);
  if (!lock->holder || lock->holder == core) {
    lock->contested |= lock->last_holder && lock->last_holder != core;
    lock->last_holder = lock->holder = core;
    lock->flagged |= waiting == SLEEPING && core->has_waited;
    if (lock->contested && !core->section) core->section = event_of(core);
    core->has_waited = false;
    return OUTCOME_DONE;
  }
  charge_lock(core->number, event_of(core), 0, !core->has_waited);
  core->has_waited = true;
  if (waiting != SLEEPING) return block(core, lock);
  lock->flagged = true;
  lose(core, machine.costs[COST_SYSTEM_CALL]);
  core->phase = PHASE_SLEEP;
  return OUTCOME_GO_ON;
}

enum outcome look_at_lock(struct core* core) {
  struct lock* lock = lock_of(core);
  if (lock->holder) return block(core, lock);
  core->phase = PHASE_READY;
  return OUTCOME_GO_ON;
}

/* The kernel refuses to sleep on a futex that has changed. */
enum outcome sleep_on_lock(struct core* core) {
  struct lock* lock = lock_of(core);
  if (lock->holder && lock->flagged) return block(core, lock);
  core->phase = PHASE_READY;
  return OUTCOME_GO_ON;
}

void release_lock(struct core* core) {
  struct lock* lock = lock_of(core);
  if (core->section && core->section->address == event_of(core)->address) core->section = NULL;
  if (lock->holder != core) return;
  const double now = core->clock;
  const bool was_flagged = lock->flagged;
  lock->holder = NULL;
  lock->flagged = false;
  struct core* next = g_queue_pop_head(&lock->waiters);
  if (!next) {
    if (was_flagged) lose(core, machine.costs[COST_SYSTEM_CALL]);
    return;
  }
  const enum waiting waiting = waiting_of(next);
  if (waiting == SPINNING) {
    for (; next; next = g_queue_pop_head(&lock->waiters)) resume(next, PHASE_LOOK, now);
  } else if (waiting == QUEUEING) {
    resume(lock->holder = next, PHASE_READY, now);
  } else if (waiting == SLEEPING && !was_flagged) {
    g_queue_push_head(&lock->waiters, next); /* a core that is already awake will flag it */
  } else {
    if (waiting == QUEUEING_ASLEEP) lock->holder = next;
    resume(next, PHASE_READY, now + machine.costs[COST_WAKE_UP]);
    lose(core, machine.costs[COST_FUTEX_WAKE]);
  }
}

bool holds_lock(const struct core* core) { return lock_of(core)->holder == core; }

struct core* blocker_of(const struct core* core) {
  return core->wants ? core->wants->holder : core->awaits;
}

void break_lock(struct core* core, double now) {
  broken_locks++;
  g_queue_remove(&core->wants->waiters, core);
  core->wants->holder = core;
  resume(core, PHASE_READY, now);
}
