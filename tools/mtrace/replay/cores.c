#include "cores.h"

struct core cores[MAX_CORES];
unsigned idle_cores;
unsigned locked_out_cores;

/* A binary heap, from index one. */
static struct entry {
  double clock;
  unsigned core;
} ready[MAX_CORES + 1];
static unsigned ready_count;

static bool precedes(struct entry first, struct entry second) {
  return first.clock < second.clock || (first.clock == second.clock && first.core < second.core);
}

void make_ready(struct core* core) {
  const struct entry entry = {core->clock, core->number};
  unsigned place = ++ready_count;
  for (; place > 1 && precedes(entry, ready[place / 2]); place /= 2)
    ready[place] = ready[place / 2];
  ready[place] = entry;
}

struct core* take_earliest(void) {
  if (ready_count == 0) return NULL;
  struct core* earliest = &cores[ready[1].core];
  const struct entry last = ready[ready_count--];
  unsigned place = 1;
  for (unsigned child = 2; child <= ready_count; place = child, child *= 2) {
    child += child < ready_count && precedes(ready[child + 1], ready[child]);
    if (!precedes(ready[child], last)) break;
    ready[place] = ready[child];
  }
  ready[place] = last;
  return earliest;
}

bool is_earliest(const struct core* core) {
  return ready_count == 0 || core->clock <= ready[1].clock;
}
