/* Measuring one mode on one number of cores. */
#ifndef USER_BENCH_WINDOW_H
#define USER_BENCH_WINDOW_H

#include "bench/harness.h"

/* How long threads run: exactly one of the two is not zero. */
struct length {
  double seconds;
  long operations; /* for each thread */
};

struct window {
  const struct mode* mode;
  int cores;
  struct length warm_up;
  struct length length;
  bool takes_turns;
  bool is_cold; /* it has no warm-up */
};

struct measurement {
  long operations;
  double seconds;
};

/* Can be called once in a process. */
struct measurement measure(const struct window* plan);

/* Of the window that is being measured. */
bool is_taking_turns(void);

#endif
