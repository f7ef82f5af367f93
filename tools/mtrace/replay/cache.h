/* MESI, with caches that never run out of room. Only a transfer between cores takes time, and the
 * transfers of one line happen one after another. */
#ifndef MTRACE_REPLAY_CACHE_H
#define MTRACE_REPLAY_CACHE_H

#include <stdio.h>

#include "../event.h"
#include "../support.h"

/* All zeros is a line that no core has used yet. */
struct line {
  uint64_t holders[MAX_CORES / 64]; /* a bit for each core */
  uint64_t busy_until;
  bool modified; /* so it has one holder */
  bool ever_written;
};

/* Reads the number of cores, then five matrices of cycles from core to core: to load a modified
 * line, to load a shared one, to store to each of those, and for an atomic operation on a modified
 * one. Returns the number of cores. */
unsigned read_machine(FILE* input);

/* Returns the time at which an access that starts at `now` is over. */
uint64_t access_line(struct line* line, unsigned core, enum event_kind kind, uint64_t now);

#endif
