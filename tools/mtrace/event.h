/* A trace, as record mode writes it and the replay program reads it: an array of events, in the
 * order in which the emulator ran them. */
#ifndef MTRACE_EVENT_H
#define MTRACE_EVENT_H

#include <stdbool.h>
#include <stdint.h>

enum event_kind {
  EVENT_LOAD, /* each of these three needs all that the one before it needs */
  EVENT_STORE,
  EVENT_ATOMIC,
  EVENT_WORK, /* only carries instructions */
  EVENT_PAUSE,
  EVENT_HALT,
  EVENT_TURN, /* a benchmark's thread starts an operation */
  EVENT_OPERATION,
};

struct event {
  uint32_t line;         /* physical address / 64, for an access */
  uint16_t instructions; /* since this core's previous event */
  uint8_t core;
  uint8_t kind;
};

static inline bool is_access(enum event_kind kind) { return kind <= EVENT_ATOMIC; }
static inline bool is_write(enum event_kind kind) { return is_access(kind) && kind != EVENT_LOAD; }

#endif
