/* waiting CORES WAY...: a window for each way in which threads can wait for each other, once.
 *
 * A unit of work is 10,000 instructions. */
#include <abel/marker.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROUNDS = 40, MOST_CORES = 255, FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

#define ALONE _Alignas(64)

static int cores;
static int pipes[MOST_CORES][2];

static void work(long units) {
  long turns = units * 5000;
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "memory");
}

static void pause_briefly(void) { __builtin_ia32_pause(); }

static void spin_at_barrier(void) {
  ALONE static atomic_int arrived;
  ALONE static atomic_int generation;
  const int mine = generation;
  if (++arrived == cores) {
    arrived = 0;
    generation++;
  }
  while (generation == mine) pause_briefly();
}

static void apart(int self, int round) { (void)self, (void)round, work(1); }

static void mutex(int self, int round) {
  ALONE static pthread_mutex_t lock;
  (void)self, (void)round;
  pthread_mutex_lock(&lock);
  work(1);
  pthread_mutex_unlock(&lock);
}

static void spin(int self, int round) {
  ALONE static atomic_int held;
  (void)self, (void)round;
  while (atomic_exchange(&held, 1)) pause_briefly();
  work(1);
  atomic_store_explicit(&held, 0, memory_order_release);
}

static void ticket(int self, int round) {
  ALONE static atomic_int next, served;
  (void)self, (void)round;
  const int mine = next++;
  while (served != mine) pause_briefly();
  work(1);
  atomic_store_explicit(&served, mine + 1, memory_order_release);
}

/* As glibc's spin lock does it. */
static void token(int self, int round) {
  ALONE static volatile int tokens = 1;
  (void)self, (void)round;
  for (;;) {
    bool taken;
    __asm__ volatile("lock decl %0" : "+m"(tokens), "=@ccz"(taken) : : "memory");
    if (taken) break;
    while (tokens <= 0) pause_briefly();
  }
  work(1);
  tokens = 1;
}

/* It looks like a lock, and excludes nobody. */
static void count(int self, int round) {
  ALONE static atomic_int references;
  (void)self, (void)round;
  for (int seen = references; !atomic_compare_exchange_weak(&references, &seen, seen + 1);) {
  }
  work(1);
  references--;
}

/* In each round one thread is slow. */
static void barrier(int self, int round) {
  work(round % cores == self ? 4 : 1);
  spin_at_barrier();
}

/* One byte goes round a ring. */
static void relay(int self, int round) {
  char byte = 0;
  if ((self || round) && read(pipes[self][0], &byte, 1) != 1) abort();
  work(10);
  if (write(pipes[(self + 1) % cores][1], &byte, 1) != 1) abort();
}

/* The same with a futex and no work, from which docs/model.md takes the costs of a wake-up. */
static void futex(int self, int round) {
  ALONE static atomic_int turn;
  for (int seen; (seen = turn) != round * cores + self;) {
    syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, seen, NULL);
  }
  turn++;
  syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, cores);
}

static const struct way {
  const char* name;
  void (*operate)(int self, int round);
} ways[] = {{"apart", apart},     {"mutex", mutex}, {"spin", spin},
            {"ticket", ticket},   {"token", token}, {"count", count},
            {"barrier", barrier}, {"relay", relay}, {"futex", futex}};

static char** names;

static void* run(void* index) {
  const int self = (int)(long)index;
  cpu_set_t own = {0};
  CPU_SET(self, &own);
  if (sched_setaffinity(0, sizeof own, &own) != 0) abort();
  for (char** name = names; *name; name++) {
    const struct way* way = ways;
    while (strcmp(way->name, *name) != 0) way++;
    spin_at_barrier();
    if (self == 0) ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
    spin_at_barrier();
    for (int round = 0; round < ROUNDS; round++) {
      way->operate(self, round);
      ABEL_MARK(ABEL_MARK_OPERATION);
    }
    spin_at_barrier();
    if (self == 0) ABEL_MARK(ABEL_MARK_WINDOW_END);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 3) return EXIT_FAILURE;
  cores = atoi(argv[1]);
  names = argv + 2;
  pthread_t threads[MOST_CORES] = {0};
  for (int index = 0; index < cores; index++) {
    if (pipe(pipes[index]) != 0) abort();
  }
  for (long index = 1; index < cores; index++) {
    if (pthread_create(&threads[index], NULL, run, (void*)index) != 0) abort();
  }
  run(0);
  for (int index = 1; index < cores; index++) pthread_join(threads[index], NULL);
}
