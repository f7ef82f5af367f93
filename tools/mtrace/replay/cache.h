/* The memory system: TLBs, caches that run out of room, and MESI between them.
 *
 * A line changes hands once at a time, in the order of the requests. Its holder may go on using it
 * until the request arrives, which is halfway through the transfer. */
#ifndef MTRACE_REPLAY_CACHE_H
#define MTRACE_REPLAY_CACHE_H

#include "../event.h"
#include "../support.h"

/* All zeros is a line that no core has used yet. */
struct line {
  uint64_t holders[MAX_CORES / 64]; /* a bit for each core whose copy, if it has one, is valid */
  double busy_until;
  uint64_t bytes_written; /* by its last writer */
  struct account* account;
  uint32_t transfers;
  uint32_t version; /* counts writes */
  uint8_t writer;
  uint8_t home; /* the die that used it first */
  bool used;
  bool modified; /* so it has one holder */
};

struct delay {
  double local;    /* in the TLB, the core's own caches or memory */
  double transfer; /* in getting the line from another core */
};

void make_caches(void);

struct line* line_of(const struct event* access);

/* A bit for each byte of the line. */
static inline uint64_t bytes_of(const struct event* access) {
  return ((1ULL << (1 << access->size_shift)) - 1) << access->address % LINE_SIZE;
}

/* Gets the access's line for the core, to read or to write. */
struct delay obtain_line(unsigned number, const struct event* access, enum event_kind kind,
                         double now);

void flush_tlb(unsigned core);

#endif
