#ifndef USER_BENCH_BARRIER_H
#define USER_BENCH_BARRIER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Two cache lines, because processors fetch them in pairs. */
#define OWN_CACHE_LINE alignas(128)

/* Ready for use when zeroed, and again as soon as it has opened. */
struct barrier {
  OWN_CACHE_LINE atomic_int arrived;
  OWN_CACHE_LINE atomic_int generation;
  bool spans_processes; /* it is in shared memory */
};

enum waiting {
  BY_SPINNING, /* keeps the kernel out of it, but needs the core to itself */
  BY_SLEEPING,
};

/* Waits for `threads` threads. The last to arrive runs `before_opening`, unless that is null. */
void barrier_wait(struct barrier* barrier, int threads, enum waiting waiting,
                  void (*before_opening)(void));

#endif
