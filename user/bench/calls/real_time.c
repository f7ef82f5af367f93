/* Real-time threads, and the futexes that serve them. The worker has a partner of a higher
 * priority, who takes the core whenever it can. */
#include "bench/calls/calls.h"
#include "lib/futex.h"
#include "lib/placement.h"

enum { LOW = 10, HIGH = 20, WORDS = 8 };

struct shared {
  atomic_int bell;
  int mutex;
  int others[WORDS];
  void (*answer)(struct shared* shared);
};

static void change_priority(__attribute__((unused)) struct worker* self) {
  MUST(set_scheduler(0, SCHED_FIFO, HIGH));
  MUST(set_scheduler(0, SCHED_FIFO, LOW));
}

static void* keep_answering(void* argument) {
  struct shared* shared = argument;
  MUST(set_scheduler(0, SCHED_FIFO, HIGH));
  for (;;) shared->answer(shared);
  return NULL;
}

static void start_partner(struct worker* self, void (*answer)(struct shared* shared)) {
  struct shared* shared = self->state = map_memory(NULL, sizeof *shared, READ_WRITE);
  shared->answer = answer;
  pthread_t partner;
  MUST(set_scheduler(0, SCHED_FIFO, LOW));
  MUST_BE_ZERO(pthread_create(&partner, NULL, keep_answering, shared));
  sched_yield();
}

static void lock(struct shared* shared) {
  MUST(futex(&shared->mutex, FUTEX_LOCK_PI_PRIVATE, 0, NULL));
}
static void unlock(struct shared* shared) {
  MUST(futex(&shared->mutex, FUTEX_UNLOCK_PI_PRIVATE, 0, NULL));
}

static void await_bell(struct shared* shared) {
  MUST(futex(&shared->bell, FUTEX_WAIT_PRIVATE, 0, NULL));
}

static void await_any(struct shared* shared) {
  struct futex_waitv entries[WORDS];
  for (int index = 0; index < WORDS; index++) {
    void* word = index ? (void*)&shared->others[index] : &shared->bell;
    entries[index] = (struct futex_waitv){0, (long)word, FUTEX_32 | FUTEX_PRIVATE_FLAG, 0};
  }
  MUST(syscall(SYS_futex_waitv, entries, WORDS, 0, NULL, 0));
}

static void contend(struct shared* shared) {
  await_bell(shared);
  lock(shared);
  unlock(shared);
}

static void await_requeue(struct shared* shared) {
  MUST(syscall(SYS_futex, &shared->bell, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, NULL, &shared->mutex));
  unlock(shared);
}

static void start_sleeper(struct worker* self) { start_partner(self, await_bell); }
static void start_sleeper_on_many(struct worker* self) { start_partner(self, await_any); }
static void start_contender(struct worker* self) { start_partner(self, contend); }
static void start_requeued(struct worker* self) { start_partner(self, await_requeue); }

static void expect_partner(long woken) {
  if (MUST(woken) != 1) errx(EXIT_FAILURE, "the partner was not waiting");
}

static void ring(struct worker* self) {
  expect_partner(futex(&((struct shared*)self->state)->bell, FUTEX_WAKE_PRIVATE, 1, NULL));
}

static void ring_with_lock(struct worker* self) {
  lock(self->state);
  ring(self);
  unlock(self->state);
}

static void requeue_with_lock(struct worker* self) {
  struct shared* shared = self->state;
  lock(shared);
  expect_partner(
      syscall(SYS_futex, &shared->bell, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 0L, &shared->mutex, 0));
  unlock(shared);
}

const struct mode real_time_modes[] = {
    {"priority", "sched_setscheduler, to a higher real-time priority and back",
     .operate = change_priority},
    {"preempt", "wake a thread of a higher priority, which waits again", .prepare = start_sleeper,
     .operate = ring},
    {"futex-vector", "the same, but it waits on 8 futexes", .prepare = start_sleeper_on_many,
     .operate = ring},
    {"inherit", "wake it under a PI lock that it wants, and hand that over",
     .prepare = start_contender, .operate = ring_with_lock},
    {"requeue-pi", "requeue it to a PI lock, and hand that over", .prepare = start_requeued,
     .operate = requeue_with_lock},
    {0},
};
