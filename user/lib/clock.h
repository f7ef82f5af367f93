#ifndef USER_LIB_CLOCK_H
#define USER_LIB_CLOCK_H

#include <stdbool.h>
#include <time.h>

#include "lib/must.h"

static inline double seconds_of(struct timespec time) {
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double monotonic_seconds(void) {
  struct timespec now;
  MUST(clock_gettime(CLOCK_MONOTONIC, &now));
  return seconds_of(now);
}

/* False if Abel found nothing to measure its clock against, and guessed how fast it runs. */
bool clock_is_calibrated(void);

#endif
