/* The harness that every benchmark shares: options, pinned threads, windows and CSV.
 *
 * A benchmark is a list of modes. Each row of output, one mode on one number of cores, is measured
 * in a fresh process and an empty directory, so a mode need not clean up after itself. */
#ifndef USER_BENCH_HARNESS_H
#define USER_BENCH_HARNESS_H

#include <stdbool.h>

#include "bench/barrier.h"
#include "lib/must.h"

enum { MAX_CORES = 1024, PAGE_BYTES = 4096, WORKER_NAME_SIZE = 8 };

/* One thread of a benchmark. It lives on that thread's stack. */
struct worker {
  OWN_CACHE_LINE int index;
  int cores;
  long size; /* the mode's */
  /* Short file names that no other worker has. */
  char name[WORKER_NAME_SIZE];
  char other_name[WORKER_NAME_SIZE];
  /* For the mode's own use. */
  int fds[2];
  void* state;
};

/* Only `name`, `description` and `operate` are required. */
struct mode {
  const char* name;
  const char* description;
  /* The N of its description, unless the command line gives another. Zero if it has none. */
  long size;

  void (*set_up)(int cores);            /* once, before there are threads */
  void (*prepare)(struct worker* self); /* once on each thread, after pinning */
  void (*operate)(struct worker* self); /* one operation; exits if anything fails */
  void (*drain)(void);                  /* waits for work that operations left in flight */
  void (*verify)(int cores);            /* once, after the window */

  /* For threads that wait for each other, and so must all stop at the same count: the most
   * operations by which any can be ahead of thread 0. */
  int (*lead)(int cores);
  /* Memory that each operation keeps until the row ends. A window closes before it runs out. */
  long bytes_kept;
  /* The process that finishes an operation executes its marker, and the harness does not. */
  bool marks_itself;
  /* The workers are children of one process, and not its threads. They keep no memory. */
  bool in_processes;
  /* It says nothing in memory, so it runs only if it is named. */
  bool needs_disk;
};

struct benchmark {
  const char* name;
  const char* description;
  const struct mode* modes; /* ends with a mode that has no name */
};

/* An option that only one benchmark has. It takes a value. */
struct own_option {
  const char* name;
  const char* help; /* a whole line */
  void (*take)(const char* value);
};

int run_benchmark(const struct benchmark* benchmark, int argc, char** argv);
int run_benchmark_with(const struct benchmark* benchmark, const struct own_option* option, int argc,
                       char** argv);

#endif
