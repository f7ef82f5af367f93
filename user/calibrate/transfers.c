/* A partner puts some lines into a known state in its cache, and this thread times one access to
 * each, none overlapping the next. The same accesses are then timed again, now as hits, and a
 * transfer costs the difference. */
#include <pthread.h>

#include "bench/barrier.h"
#include "calibrate/probes.h"
#include "calibrate/ring.h"
#include "lib/clock.h"
#include "lib/cpus.h"
#include "lib/must.h"

enum {
  LINES = 128, /* they fit any first-level cache */
  STRIDE = 67, /* over a page apart, to defeat prefetchers, and in different sets */
  SAMPLES = 21,
};

/* In the ring's order. A write that found its line through the ring would have loaded it first. */
static struct link* lines[LINES];
static struct barrier barrier;

static void load(void) { ring_follow(lines[0], LINES); }

static void store(void) {
  for (int index = 0; index < LINES; index++) {
    *(volatile long*)&lines[index]->word = 0;
    __builtin_ia32_mfence();
    __builtin_ia32_lfence(); /* or the next store's line could be fetched meanwhile */
  }
}

/* Every word is zero, but the processor cannot know the next address until it has the last. */
static void atomic(void) {
  for (long index = 0; index < LINES; index++) {
    index += __atomic_exchange_n(&lines[index]->word, 0, __ATOMIC_SEQ_CST);
  }
}

static void flush_and_load(void) {
  for (int index = 0; index < LINES; index++) __builtin_ia32_clflush(lines[index]);
  __builtin_ia32_mfence();
  load();
}

static const struct transfer {
  const char* name;
  void (*by_partner)(void);
  bool is_shared; /* this thread has a copy too */
  void (*timed)(void);
} transfers[] = {
    {"load_modified", store, false, load},     {"load_shared", flush_and_load, false, load},
    {"store_modified", store, false, store},   {"store_shared", flush_and_load, true, store},
    {"atomic_modified", store, false, atomic},
};
enum { TRANSFERS = sizeof transfers / sizeof *transfers };

static void meet(void) { barrier_wait(&barrier, 2, BY_SPINNING, NULL); }

/* On a busy host, two threads are likeliest to run together just after one has woken the other. */
static void get_in_step(void) {
  static struct barrier sleepers;
  barrier_wait(&sleepers, 2, BY_SLEEPING, NULL);
}

static int kinds;

static void* partner(void* unused) {
  pin_to_cpu(1);
  for (int sample = 0; sample < kinds * SAMPLES; sample++) {
    if (sample % SAMPLES == 0) get_in_step();
    transfers[sample / SAMPLES].by_partner();
    meet();
    meet();
  }
  return unused;
}

static double sample_of(const struct transfer* transfer) {
  meet();
  if (transfer->is_shared) load();
  const double start = monotonic_seconds();
  transfer->timed();
  const double middle = monotonic_seconds();
  transfer->timed();
  const double end = monotonic_seconds();
  meet();
  return ((middle - start) - (end - middle)) / LINES;
}

static void time_transfers(int count) {
  kinds = count;
  lines[0] = ring_create(LINES, STRIDE, HUGE_PAGES);
  for (int index = 1; index < LINES; index++) lines[index] = lines[index - 1]->next;

  pthread_t thread;
  MUST_BE_ZERO(pthread_create(&thread, NULL, partner, NULL));
  for (int kind = 0; kind < kinds; kind++) {
    get_in_step();
    double samples[SAMPLES];
    for (int index = 0; index < SAMPLES; index++) samples[index] = sample_of(&transfers[kind]);
    report(transfers[kind].name, median_of(samples, SAMPLES));
  }
  MUST_BE_ZERO(pthread_join(thread, NULL));
}

void probe_transfers(void) { time_transfers(TRANSFERS); }

void probe_distance(void) { time_transfers(1); }
