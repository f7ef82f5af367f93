#include "cache.h"

#include <stdlib.h>
#include <string.h>

enum transfer { LOAD_MODIFIED, LOAD_SHARED, STORE_MODIFIED, STORE_SHARED, ATOMIC, TRANSFER_COUNT };

static unsigned core_count;
static unsigned cycles[TRANSFER_COUNT][MAX_CORES][MAX_CORES];

static unsigned read_number(FILE* input) {
  char word[16];
  char* end = NULL;
  const unsigned long number = fscanf(input, "%15s", word) == 1 ? strtoul(word, &end, 10) : 0;
  if (!end || *end) fail("the description of the machine lacks a number");
  return number;
}

unsigned read_machine(FILE* input) {
  core_count = read_number(input);
  if (core_count < 1 || core_count > MAX_CORES) fail("a machine has 1 to %d cores", MAX_CORES);
  for (int transfer = 0; transfer < TRANSFER_COUNT; transfer++) {
    for (unsigned from = 0; from < core_count; from++) {
      for (unsigned to = 0; to < core_count; to++) cycles[transfer][from][to] = read_number(input);
    }
  }
  return core_count;
}

static bool holds(const struct line* line, unsigned core) {
  return line->holders[core / 64] >> core % 64 & 1;
}

static enum transfer transfer_for(const struct line* line, enum event_kind kind) {
  if (kind == EVENT_LOAD) return line->modified ? LOAD_MODIFIED : LOAD_SHARED;
  if (!line->modified) return STORE_SHARED;
  return kind == EVENT_STORE ? STORE_MODIFIED : ATOMIC;
}

/* A load is served by the nearest holder, and a write waits for the farthest. Zero is a hit. */
static unsigned cost_of(const struct line* line, unsigned core, enum event_kind kind) {
  /* Before the trace began, its readers had long had a line that it has not written. */
  if (kind == EVENT_LOAD && (holds(line, core) || !line->ever_written)) return 0;
  if (line->modified && holds(line, core)) return 0;
  const unsigned* to = cycles[transfer_for(line, kind)][core];
  unsigned cost = 0;
  for (unsigned other = 0; other < core_count; other++) {
    if (other == core || !holds(line, other)) continue;
    if (!cost || (kind == EVENT_LOAD ? to[other] < cost : to[other] > cost)) cost = to[other];
  }
  return cost;
}

uint64_t access_line(struct line* line, unsigned core, enum event_kind kind, uint64_t now) {
  const unsigned cost = cost_of(line, core, kind);
  if (is_write(kind)) {
    memset(line->holders, 0, sizeof line->holders);
    line->modified = line->ever_written = true;
  } else if (cost) {
    line->modified = false;
  }
  line->holders[core / 64] |= 1ULL << core % 64;
  if (!cost) return now;
  line->busy_until = (now > line->busy_until ? now : line->busy_until) + cost;
  return line->busy_until;
}
