/* The modelled machine, as tools/abel/scale/replay.py describes it. All times are in cycles. */
#ifndef MTRACE_REPLAY_MACHINE_H
#define MTRACE_REPLAY_MACHINE_H

#include <stdbool.h>
#include <stdio.h>

#include "../support.h"

enum { MOST_CACHES = 4 };

enum fetch {
  LOAD_MODIFIED,
  LOAD_SHARED,
  STORE_MODIFIED,
  STORE_SHARED,
  ATOMIC_MODIFIED,
  FROM_MEMORY,
  FETCH_COUNT,
};

enum cost {
  COST_INSTRUCTION,
  COST_ATOMIC,
  COST_STREAMED_LINE,
  COST_SYSTEM_CALL,
  COST_INTERRUPT,
  COST_TLB_MISS,
  COST_TLB_FLUSH,
  COST_FUTEX_WAKE,
  COST_WAKE_UP,
  COST_COUNT,
};

/* The description is these numbers in order, with one matrix of latencies for each fetch. */
extern struct machine {
  unsigned cores;
  unsigned cores_per_die;
  double tick_period;
  bool kernel_mutexes_sleep; /* at once; otherwise they spin while their holder runs */
  unsigned tlb_entries;
  double costs[COST_COUNT];
  unsigned levels;
  struct {
    uint64_t size;
    double latency;
  } caches[MOST_CACHES];
  double latencies[FETCH_COUNT][MAX_CORES][MAX_CORES]; /* from die to die */
} machine;

void read_machine(FILE* input);

static inline unsigned die_of(unsigned core) { return core / machine.cores_per_die; }

#endif
