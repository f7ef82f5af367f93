/* The least that a program needs in order to use an io_uring. */
#ifndef USER_LIB_RING_H
#define USER_LIB_RING_H

#include <linux/io_uring.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An io_uring_cqe, which can be passed by value. */
struct completion {
  unsigned long user_data;
  int res;
  unsigned flags;
};

struct ring {
  int fd;
  unsigned features;
  unsigned sq_mask, cq_mask;
  unsigned queued; /* entries that the kernel has not been shown */
  atomic_uint *sq_head, *sq_tail, *sq_flags, *cq_head, *cq_tail, *cq_flags;
  struct io_uring_sqe* entries;
  struct completion* completions;
};

/* Returns -1 and sets errno if it fails. The entries must be of the usual size. */
int open_ring(struct ring* ring, unsigned entries, struct io_uring_params parameters);

/* The place for the next entry. The caller knows that there is room. */
static inline struct io_uring_sqe* next_entry(struct ring* ring) {
  unsigned tail = atomic_load_explicit(ring->sq_tail, memory_order_relaxed);
  return &ring->entries[(tail + ring->queued++) & ring->sq_mask];
}

/* Shows the kernel the queued entries, and returns how many they are. */
static inline unsigned publish_entries(struct ring* ring) {
  unsigned count = ring->queued, tail = atomic_load_explicit(ring->sq_tail, memory_order_relaxed);
  ring->queued = 0;
  atomic_store_explicit(ring->sq_tail, tail + count, memory_order_release);
  return count;
}

/* Submits them, and waits for so many completions. */
static inline long enter_ring(struct ring* ring, unsigned wanted) {
  return syscall(SYS_io_uring_enter, ring->fd, publish_entries(ring), wanted,
                 IORING_ENTER_GETEVENTS, NULL, 0);
}

static inline unsigned completions_ready(const struct ring* ring) {
  return atomic_load_explicit(ring->cq_tail, memory_order_acquire) -
         atomic_load_explicit(ring->cq_head, memory_order_relaxed);
}

/* The caller knows that there is one. */
static inline struct completion take_completion(struct ring* ring) {
  unsigned head = atomic_load_explicit(ring->cq_head, memory_order_relaxed);
  struct completion completion = ring->completions[head & ring->cq_mask];
  atomic_store_explicit(ring->cq_head, head + 1, memory_order_release);
  return completion;
}

static inline long register_with(const struct ring* ring, unsigned opcode, const void* argument,
                                 unsigned count) {
  return syscall(SYS_io_uring_register, ring->fd, opcode, argument, count);
}

#endif
