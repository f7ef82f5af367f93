#include "bench/barrier.h"

#include <limits.h>

#include "lib/futex.h"
#include "lib/must.h"

void barrier_wait(struct barrier* barrier, int threads, enum waiting waiting,
                  void (*before_opening)(void)) {
  int generation = barrier->generation;
  int scope = barrier->spans_processes ? 0 : FUTEX_PRIVATE_FLAG;
  if (++barrier->arrived == threads) {
    barrier->arrived = 0;
    if (before_opening) before_opening();
    barrier->generation++;
    if (waiting == BY_SLEEPING)
      MUST(futex(&barrier->generation, FUTEX_WAKE | scope, INT_MAX, NULL));
  }
  while (barrier->generation == generation) {
    if (waiting == BY_SPINNING) {
      __builtin_ia32_pause();
    } else if (futex(&barrier->generation, FUTEX_WAIT | scope, generation, NULL) < 0 &&
               errno != EAGAIN && errno != EINTR) {
      err(EXIT_FAILURE, "futex");
    }
  }
}
