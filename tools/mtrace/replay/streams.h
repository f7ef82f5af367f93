/* A trace, taken apart into what each core has to do.
 *
 * The order between cores is the emulator's, so it is dropped, with one exception: a core that
 * spun or halted must wait for the write that ended its wait. The spinning itself is not work. */
#ifndef MTRACE_REPLAY_STREAMS_H
#define MTRACE_REPLAY_STREAMS_H

#include <stddef.h>

#include "../event.h"
#include "cache.h"

/* A step, named by its core and the number of steps up to and including it. Zero names none. */
struct position {
  uint32_t core;
  uint32_t steps;
};

struct step {
  enum event_kind kind;
  uint32_t instructions; /* before it */
  struct line* line;
  struct position awaits;
  uint64_t finished_at; /* in cycles; for the replay to fill in */
};

struct stream {
  struct step* steps;
  size_t count;
  uint64_t operations;
};

/* Fills in a stream for each of the first `cores` cores, from its first EVENT_TURN. */
void read_streams(const char* path, struct stream* streams, unsigned cores);

#endif
