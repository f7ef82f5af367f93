/* Steps with a ring of a worker's own. Each exits if it fails. */
#ifndef USER_BENCH_RINGS_H
#define USER_BENCH_RINGS_H

#include <errno.h>

#include "bench/steps.h"
#include "lib/ring.h"

enum { RECORD_BYTES = 64 };

/* Makes `state` point to it. */
static inline void open_own_ring(struct worker* self, unsigned entries) {
  self->state = map_memory(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE);
  MUST(open_ring(self->state, entries, (struct io_uring_params){0}));
}

/* A wait may end early, and the call still counts what it has submitted. */
static inline void submit_and_await(struct ring* ring, unsigned count) {
  MUST_MOVE(enter_ring(ring, count), count);
  while (completions_ready(ring) < count) {
    if (enter_ring(ring, count) < 0 && errno != EINTR) err(EXIT_FAILURE, "io_uring_enter");
  }
}

/* Fills in as many like entries as the mode's size, submits them, and checks every completion. The
 * fields that it leaves alone are always zero. */
static inline void run_batch(struct worker* self, int opcode, int fd, void* bytes, unsigned size,
                             long offset) {
  struct ring* ring = self->state;
  const unsigned count = self->size, sq_mask = ring->sq_mask, cq_mask = ring->cq_mask;
  struct io_uring_sqe* const entries = ring->entries;
  const unsigned tail = atomic_load_explicit(ring->sq_tail, memory_order_relaxed);
  for (unsigned at = tail; at != tail + count; at++) {
    struct io_uring_sqe* entry = &entries[at & sq_mask];
    entry->opcode = opcode, entry->fd = fd, entry->off = offset;
    entry->addr = (long)bytes, entry->len = size, entry->user_data = at;
  }
  ring->queued = count;
  submit_and_await(ring, count);
  const unsigned head = atomic_load_explicit(ring->cq_head, memory_order_relaxed);
  for (unsigned at = head; at != head + count; at++)
    MUST_MOVE(ring->completions[at & cq_mask].res, size);
  atomic_store_explicit(ring->cq_head, head + count, memory_order_release);
}

#endif
