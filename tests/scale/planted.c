/* planted THREADS PLANT...: programs whose curves theory predicts, each in a window of its name.
 *
 * The threads divide a fixed amount of work, given here in instructions. test_planted.py has the
 * same figures. Only `serial` marks no operations. */
#define _GNU_SOURCE
#include <abel/marker.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
  MOST_THREADS = 255,
  OPERATIONS = 3200,
  OUTSIDE = 4000, /* of each operation */
  INSIDE = 1000,  /* the lock, in each operation */
  COUNTS = 20,    /* in each operation, evenly spaced */
};

#define OWN_LINE __attribute__((aligned(128)))
#define WORK(instructions) \
  __asm__ volatile("mov %0, %%ecx; 1: dec %%ecx; jnz 1b" : : "g"((instructions) / 2) : "rcx")

static int threads;
static char** plants;
static struct {
  OWN_LINE atomic_long count;
} apart[MOST_THREADS];
static OWN_LINE atomic_long together[MOST_THREADS];
static OWN_LINE atomic_int big_lock[32];
static OWN_LINE pthread_mutex_t big_mutex[4];

static void private_data(int self) {
  for (int count = 0; count < COUNTS; count++) {
    WORK(OUTSIDE / COUNTS);
    apart[self].count++;
  }
}

static void false_sharing(int self) {
  for (int count = 0; count < COUNTS; count++) {
    WORK(OUTSIDE / COUNTS);
    together[self]++; /* planted: false */
  }
}

static void spin_lock(int self) {
  WORK(OUTSIDE);
  while (atomic_exchange(big_lock, 1)) __builtin_ia32_pause(); /* planted: spin */
  WORK(INSIDE);
  atomic_store_explicit(big_lock, 0, memory_order_release);
}

static void mutex(int self) {
  WORK(OUTSIDE);
  pthread_mutex_lock(big_mutex); /* planted: mutex */
  WORK(INSIDE);
  pthread_mutex_unlock(big_mutex);
}

static __attribute__((noinline)) void serial_tenth(void) {
  WORK(OPERATIONS * OUTSIDE / 10); /* planted: serial */
}

static void meet(void (*by_last)(void)) {
  static OWN_LINE atomic_int arrived;
  static OWN_LINE atomic_int generation;
  const int before = generation;
  if (++arrived == threads) {
    arrived = 0;
    if (by_last) by_last();
    generation++;
  }
  while (generation == before) __builtin_ia32_pause();
}

static void begin(void) {
  abel_name_window(*plants);
  ABEL_MARK(ABEL_MARK_WINDOW_BEGIN);
}

static void end(void) {
  ABEL_MARK(ABEL_MARK_WINDOW_END);
  plants++;
}

static void run_plant(const char* plant, int self) {
  if (strcmp(plant, "serial") == 0) {
    WORK(OPERATIONS * OUTSIDE / 10 * 9 / threads);
    meet(serial_tenth);
    return;
  }
  void (*operate)(int) = strcmp(plant, "private") == 0 ? private_data
                         : strcmp(plant, "false") == 0 ? false_sharing
                         : strcmp(plant, "spin") == 0  ? spin_lock
                                                       : mutex;
  for (int done = self; done < OPERATIONS; done += threads) {
    operate(self);
    ABEL_MARK(ABEL_MARK_OPERATION);
  }
}

static void* run(void* argument) {
  const int self = (int)(long)argument;
  cpu_set_t own = {0};
  CPU_SET(self, &own);
  if (sched_setaffinity(0, sizeof own, &own) != 0) abort();
  /* Theory has no page faults, and each core takes its own. */
  run_plant(*plants, self);
  false_sharing(self);
  mutex(self);
  meet(NULL);
  for (const char* plant; (plant = *plants);) {
    meet(begin);
    run_plant(plant, self);
    meet(end);
  }
  return NULL;
}

int main(int argc, char** argv) {
  threads = atoi(argv[1]);
  plants = argv + 2;
  static pthread_t others[MOST_THREADS];
  for (long index = 1; index < threads; index++) {
    if (pthread_create(&others[index], NULL, run, (void*)index) != 0) abort();
  }
  run(0);
  for (int index = 1; index < threads; index++) pthread_join(others[index], NULL);
}
