/* Which core is running.
 *
 * When cores take turns on one thread, QEMU 10.0 compiles the number of whichever core first ran
 * a block into that block's callbacks. So a callback passes the number that it is given through
 * running_core, which asks QEMU's own variables where it can reach them. */
#ifndef MTRACE_CORE_H
#define MTRACE_CORE_H

#include <stdbool.h>

extern bool core_numbers_are_stale;

/* Call this on the cores' thread. */
void find_running_core(void);

unsigned look_up_running_core(void);

static inline unsigned running_core(unsigned reported) {
  return core_numbers_are_stale ? look_up_running_core() : reported;
}

#endif
