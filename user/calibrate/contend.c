/* contend WORKLOAD OPERATIONS ROUNDS: the workloads by which `abel calibrate` checks the model.
 *
 * A thread on each CPU that the process may use does OPERATIONS operations in each round. A first
 * round warms the caches. Every later one is a window. At the end it prints each one's seconds,
 * and how many of the threads were preempted in it. */
#include <abel/marker.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "bench/barrier.h"
#include "calibrate/ring.h"
#include "lib/arguments.h"
#include "lib/clock.h"
#include "lib/cpus.h"
#include "lib/must.h"

enum {
  MOST_THREADS = 1024,
  MOST_ROUNDS = 1000,
  THINKING_STEPS = 32, /* about 300 instructions */
  QUEUE_SLOTS = 64,
  QUEUE_BATCH = QUEUE_SLOTS / 2, /* the items that a queue starts with */
  READS_PER_WRITE = 16,
  WARMING_LINES = 1 << 17,
};

struct queue {
  OWN_CACHE_LINE atomic_long written;
  OWN_CACHE_LINE atomic_long taken;
  OWN_CACHE_LINE uint64_t slots[QUEUE_SLOTS];
};

static struct thread {
  OWN_CACHE_LINE int index;
  pthread_t id;
  long done;
  uint64_t state;
  atomic_long counter;
  struct link* position;
  struct queue inbox;
} threads[MOST_THREADS];

static struct {
  OWN_CACHE_LINE atomic_long counter;
  OWN_CACHE_LINE volatile long neighbours[MOST_THREADS];
  OWN_CACHE_LINE atomic_bool is_locked;
  OWN_CACHE_LINE atomic_uint next_ticket;
  atomic_uint now_serving;
  OWN_CACHE_LINE pthread_mutex_t mutex;
  OWN_CACHE_LINE volatile long guarded;
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static int thread_count;

/* What a program does between its uses of shared data: here, Marsaglia's xorshift. */
static void think(struct thread* self) {
  uint64_t state = self->state;
  for (int step = 0; step < THINKING_STEPS; step++) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
  }
  self->state = state;
}

static void private_counter(struct thread* self) {
  think(self);
  self->counter++;
}

static void shared_counter(struct thread* self) {
  think(self);
  shared.counter++;
}

static void tight_counter(struct thread* self) {
  (void)self;
  shared.counter++;
}

static void false_sharing(struct thread* self) {
  think(self);
  shared.neighbours[self->index]++;
}

static void read_mostly(struct thread* self) {
  think(self);
  self->state += shared.counter & 1;
  if (self->done % READS_PER_WRITE == 0) shared.counter++;
}

static void spin_lock(struct thread* self) {
  think(self);
  while (atomic_exchange(&shared.is_locked, true)) {
    while (shared.is_locked) __builtin_ia32_pause();
  }
  shared.guarded++;
  atomic_store_explicit(&shared.is_locked, false, memory_order_release);
}

static void ticket_lock(struct thread* self) {
  think(self);
  const unsigned ticket = shared.next_ticket++;
  while (shared.now_serving != ticket) __builtin_ia32_pause();
  shared.guarded++;
  atomic_store_explicit(&shared.now_serving, ticket + 1, memory_order_release);
}

static void mutex(struct thread* self) {
  think(self);
  pthread_mutex_lock(&shared.mutex);
  shared.guarded++;
  pthread_mutex_unlock(&shared.mutex);
}

/* The threads form a circle. Each passes an item to the next, and takes one from the last. */
static void queue(struct thread* self) {
  think(self);
  struct queue* out = &threads[(self->index + 1) % thread_count].inbox;
  const long written = self->done + QUEUE_BATCH;
  while (written - out->taken == QUEUE_SLOTS) __builtin_ia32_pause();
  out->slots[written % QUEUE_SLOTS] = self->state;
  atomic_store_explicit(&out->written, written + 1, memory_order_release);

  struct queue* in = &self->inbox;
  while (in->written == self->done) __builtin_ia32_pause();
  self->state += in->slots[self->done % QUEUE_SLOTS];
  atomic_store_explicit(&in->taken, self->done + 1, memory_order_release);
}

static void chase(struct thread* self) { self->position = ring_follow(self->position, 4); }

static const struct workload {
  const char* name;
  void (*operate)(struct thread*);
  size_t ring_bytes; /* for each thread */
} workloads[] = {
    {"private-counter", private_counter, 0},
    {"shared-counter", shared_counter, 0},
    {"tight-counter", tight_counter, 0},
    {"false-sharing", false_sharing, 0},
    {"read-mostly", read_mostly, 0},
    {"spin-lock", spin_lock, 0},
    {"ticket-lock", ticket_lock, 0},
    {"mutex", mutex, 0},
    {"queue", queue, 0},
    {"chase-16K", chase, 16 << 10},
    {"chase-256K", chase, 256 << 10},
    {"chase-4M", chase, 4 << 20},
    {"chase-64M", chase, 64 << 20},
};

static const struct workload* workload;
static long operations;
static long rounds;
static struct barrier barrier;
static double opened_at;
static double seconds[MOST_ROUNDS];
static atomic_int preempted[MOST_ROUNDS];
static int rounds_done;

static void open_window(void) {
  opened_at = monotonic_seconds();
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
}

static void close_window(void) {
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  seconds[rounds_done++] = monotonic_seconds() - opened_at;
}

static void run_round(struct thread* self) {
  for (const long last = self->done + operations; self->done < last; self->done++) {
    workload->operate(self);
    ABEL_MARK(ABEL_MARK_OPERATION);
  }
}

static long preemptions(void) {
  struct rusage usage;
  MUST(getrusage(RUSAGE_THREAD, &usage));
  return usage.ru_nivcsw;
}

/* Threads that take turns with other programs can stay out of step for ever. The scheduler favours
 * those that wake, so sleeping brings them together. */
static void get_in_step(void) {
  static struct barrier sleepers;
  barrier_wait(&sleepers, thread_count, BY_SLEEPING, NULL);
}

static void* run(void* argument) {
  struct thread* self = argument;
  pin_to_cpu(self->index);
  if (workload->ring_bytes) {
    self->position = ring_create(workload->ring_bytes / sizeof(struct link), 1, SMALL_PAGES);
    self->position = ring_follow(self->position, WARMING_LINES);
  }
  get_in_step();
  run_round(self);
  for (long round = 0; round < rounds; round++) {
    if (round == 0 || preempted[round - 1]) get_in_step();
    const long before = preemptions();
    barrier_wait(&barrier, thread_count, BY_SPINNING, open_window);
    run_round(self);
    barrier_wait(&barrier, thread_count, BY_SPINNING, close_window);
    preempted[round] += preemptions() != before;
    barrier_wait(&barrier, thread_count, BY_SPINNING, NULL);
  }
  return NULL;
}

static const struct workload* workload_named(const char* name) {
  for (size_t index = 0; index < sizeof workloads / sizeof *workloads; index++) {
    if (strcmp(name, workloads[index].name) == 0) return &workloads[index];
  }
  errx(EXIT_USAGE, "there is no workload '%s'", name);
}

int main(int argc, char** argv) {
  if (argc != 4) errx(EXIT_USAGE, "usage: contend WORKLOAD OPERATIONS ROUNDS");
  workload = workload_named(argv[1]);
  operations = parse_count("OPERATIONS", argv[2], INT_MAX);
  rounds = parse_count("ROUNDS", argv[3], MOST_ROUNDS);
  thread_count = cpu_count();
  for (int index = 0; index < thread_count; index++) {
    threads[index].index = index;
    threads[index].state = index + 1;
    threads[index].inbox.written = QUEUE_BATCH;
  }

  for (int index = 1; index < thread_count; index++) {
    MUST_BE_ZERO(pthread_create(&threads[index].id, NULL, run, &threads[index]));
  }
  run(&threads[0]);
  for (int index = 1; index < thread_count; index++) {
    MUST_BE_ZERO(pthread_join(threads[index].id, NULL));
  }
  if (shared.guarded && shared.guarded != thread_count * operations * (rounds + 1)) {
    errx(EXIT_FAILURE, "the lock let two threads in at once");
  }
  for (int round = 0; round < rounds; round++) {
    printf("%.9f %d\n", seconds[round], preempted[round]);
  }
}
