/* A trace, as record mode writes it and the replay program reads it: a directory with a file for
 * each core, named by its number, which is an array of events. A position is an index into one. */
#ifndef MTRACE_EVENT_H
#define MTRACE_EVENT_H

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
  EVENT_LOAD,
  EVENT_STORE,
  EVENT_ATOMIC,
  EVENT_SWAP,   /* a compare-and-swap that succeeded, and would have been tried until it did */
  EVENT_WORK,   /* only carries instructions */
  EVENT_AWAIT,  /* this core spun until another had reached a position */
  EVENT_WAKE,   /* likewise, but an interrupt told it */
  EVENT_FOLLOW, /* it did not wait, but used what the other wrote after that position */
  EVENT_SYSCALL,
  EVENT_INTERRUPT, /* or a fault */
  EVENT_TICK,
  EVENT_FLUSH_PAGE,
  EVENT_FLUSH_TLB,
  EVENT_START, /* a benchmark's thread starts an operation */
  EVENT_OPERATION,
};

/* What an access does to the lock at its address. */
enum lock_role {
  LOCK_NONE,
  LOCK_SPIN,   /* takes one that a plain store will release */
  LOCK_TICKET, /* takes one whose waiters are served in order */
  LOCK_MUTEX,  /* takes one whose release is atomic, as it must be if waiters sleep */
  LOCK_RELEASE,
};

enum { SITE_BITS = 21, ADDRESS_BITS = 48 };

struct event {
  uint64_t address : ADDRESS_BITS; /* virtual; or the other core */
  uint64_t instructions : 16;      /* since this core's previous event */
  uint32_t line;                   /* physical address / 64; or the other core's position */
  uint32_t site : SITE_BITS;       /* an index into the report's list */
  uint32_t kind : 4;
  uint32_t size_shift : 2;
  uint32_t lock : 3;
  uint32_t in_tick : 1;
  uint32_t routine : 1; /* an earlier tick did the same, so rarer ticks would do it less often */
};

static inline bool is_access(enum event_kind kind) { return kind <= EVENT_SWAP; }
static inline bool is_write(enum event_kind kind) { return is_access(kind) && kind != EVENT_LOAD; }
static inline bool is_atomic(enum event_kind kind) { return is_write(kind) && kind != EVENT_STORE; }

static inline bool is_kernel_access(const struct event* event) {
  return event->address >> (ADDRESS_BITS - 1);
}

#endif
