/* Replays a trace on a modelled machine, in which an instruction takes one cycle.
 *
 *   mtrace-replay TRACE once|repeat <MACHINE
 *
 * Prints a line for each operation: its core, and the cycle at which it finished. With `repeat`, a
 * core that has finished starts again, so that slower ones never have the machine to themselves;
 * only its first pass is reported. */
#include <inttypes.h>
#include <string.h>

#include "streams.h"

static struct core {
  size_t next;
  uint64_t clock; /* when its next step is ready, that step's instructions included */
  bool repeating; /* past its first pass */
} cores[MAX_CORES];

static struct stream streams[MAX_CORES];
static unsigned core_count;

/* When the core can take its next step: UINT64_MAX if it has none, or that is not yet known. */
static uint64_t ready_at(unsigned number) {
  const struct core* core = &cores[number];
  if (core->next == streams[number].count) return UINT64_MAX;
  const struct position awaits = streams[number].steps[core->next].awaits;
  if (core->repeating || !awaits.steps) return core->clock;
  const struct core* writer = &cores[awaits.core];
  if (!writer->repeating && writer->next < awaits.steps) return UINT64_MAX;
  const uint64_t written_at = streams[awaits.core].steps[awaits.steps - 1].finished_at;
  return written_at > core->clock ? written_at : core->clock;
}

static void go_to_step(unsigned number, size_t next, uint64_t now) {
  const struct stream* stream = &streams[number];
  cores[number].next = next;
  cores[number].clock = now + (next < stream->count ? stream->steps[next].instructions : 0);
}

/* Returns whether this finished one of the trace's operations. */
static bool take_step(unsigned number, uint64_t now, bool repeat) {
  struct core* core = &cores[number];
  const struct stream* stream = &streams[number];
  struct step* step = &stream->steps[core->next];
  if (is_access(step->kind)) now = access_line(step->line, number, step->kind, now);
  const bool finishes = !core->repeating && step->kind == EVENT_OPERATION;
  if (!core->repeating) step->finished_at = now;
  if (finishes) printf("%u %" PRIu64 "\n", number, now);
  const bool restarts = repeat && core->next + 1 == stream->count && now > 0;
  core->repeating |= restarts;
  go_to_step(number, restarts ? 0 : core->next + 1, now);
  return finishes;
}

/* What follows a core's last operation is not to be repeated, so nobody may wait for it. */
static void drop_endings(void) {
  for (struct stream* stream = streams; stream < streams + core_count; stream++) {
    while (stream->count && stream->steps[stream->count - 1].kind != EVENT_OPERATION) {
      stream->count--;
    }
  }
  for (struct stream* stream = streams; stream < streams + core_count; stream++) {
    for (struct step* step = stream->steps; step < stream->steps + stream->count; step++) {
      if (step->awaits.steps > streams[step->awaits.core].count) step->awaits.steps = 0;
    }
  }
}

static void replay(bool repeat) {
  if (repeat) drop_endings();
  uint64_t remaining = 0;
  for (unsigned number = 0; number < core_count; number++) {
    remaining += streams[number].operations;
    go_to_step(number, 0, 0);
  }
  while (remaining) {
    /* Waits point backwards in the trace, so some core is always ready. */
    unsigned first = 0;
    uint64_t earliest = UINT64_MAX;
    for (unsigned number = 0; number < core_count; number++) {
      if (cores[number].clock >= earliest) continue;
      const uint64_t ready = ready_at(number);
      if (ready >= earliest) continue;
      first = number;
      earliest = ready;
    }
    remaining -= take_step(first, earliest, repeat);
  }
}

int main(int argc, char** argv) {
  if (argc != 3 || (strcmp(argv[2], "once") != 0 && strcmp(argv[2], "repeat") != 0)) {
    fail("usage: mtrace-replay TRACE once|repeat <MACHINE");
  }
  core_count = read_machine(stdin);
  read_streams(argv[1], streams, core_count);
  replay(strcmp(argv[2], "repeat") == 0);
  return 0;
}
