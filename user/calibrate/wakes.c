/* Two threads wake each other through a futex. Each waits long enough for the other to be asleep.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "calibrate/probes.h"
#include "lib/clock.h"
#include "lib/cpus.h"
#include "lib/futex.h"
#include "lib/must.h"

enum { SAMPLES = 40 };
static const double FALLING_ASLEEP_SECONDS = 20e-6;

static atomic_int turn;
static double began[SAMPLES + 1];
static double until_returned[SAMPLES];
static double until_running[SAMPLES];

static void* take_turns(void* first) {
  pin_to_cpu((int)(long)first);
  for (int mine = (int)(long)first; mine <= SAMPLES; mine += 2) {
    while (turn != mine) futex(&turn, FUTEX_WAIT_PRIVATE, mine - 1, NULL);
    const double woken = monotonic_seconds();
    if (mine > 0) until_running[mine - 1] = woken - began[mine - 1];
    if (mine == SAMPLES) break;
    do {
      began[mine] = monotonic_seconds();
    } while (began[mine] < woken + FALLING_ASLEEP_SECONDS);
    turn = mine + 1;
    MUST(futex(&turn, FUTEX_WAKE_PRIVATE, 1, NULL));
    until_returned[mine] = monotonic_seconds() - began[mine];
  }
  return NULL;
}

void probe_wakes(void) {
  pthread_t partner;
  MUST_BE_ZERO(pthread_create(&partner, NULL, take_turns, (void*)1));
  take_turns((void*)0);
  MUST_BE_ZERO(pthread_join(partner, NULL));
  report("futex_wake", median_of(until_returned, SAMPLES));
  report("wake_up", median_of(until_running, SAMPLES));
}
