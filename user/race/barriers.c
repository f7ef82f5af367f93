/* Pairs of flags, as in Dekker's algorithm. One side raises its flag and reads the other with no
 * fence, and the other calls membarrier between. They must not both miss each other. A state holds
 * the first side's flags, and in `extra` the second's. */
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/must.h"
#include "race/subject.h"

enum { LOOK, RAISE_UNFENCED, RAISE_FENCED, SLEEP_AND_RAISE };
static const char* const kinds[] = {"look", "raise-unfenced", "raise-fenced", "sleep-and-raise",
                                    NULL};
enum { COST = 4 };

static struct {
  _Alignas(64) atomic_int raised;
} unfenced[PLACES], fenced[PLACES];

static void start(void) {
  MUST(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
}

static void reset(void) {
  for (int place = 0; place < PLACES; place++) unfenced[place].raised = fenced[place].raised = 0;
}

static bool is_fenced(const struct call* call) {
  return call->kind == LOOK || call->kind == RAISE_FENCED;
}

static long perform(const struct call* call) {
  atomic_int* own = &(is_fenced(call) ? fenced : unfenced)[call->first].raised;
  atomic_int* other = &(is_fenced(call) ? unfenced : fenced)[call->first].raised;
  if (call->kind == SLEEP_AND_RAISE) MUST(nanosleep(&(struct timespec){0, 1}, NULL));
  if (call->kind != LOOK) atomic_store_explicit(own, 1, memory_order_relaxed);
  atomic_signal_fence(memory_order_seq_cst);
  if (is_fenced(call)) MUST(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
  return atomic_load_explicit(other, memory_order_relaxed);
}

static long model(struct state* state, const struct call* call, struct progress* progress) {
  long* own = is_fenced(call) ? state->extra : state->at;
  long* other = is_fenced(call) ? state->at : state->extra;
  progress->half_done = call->kind != LOOK && !progress->half_done;
  if (progress->half_done) own[call->first] = 1;
  return other[call->first];
}

const struct subject barriers = {"barriers", kinds, start, reset, perform, model, false, COST};
