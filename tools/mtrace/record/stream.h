/* Each core's events, on their way to its file. */
#ifndef MTRACE_RECORD_STREAM_H
#define MTRACE_RECORD_STREAM_H

#include "../event.h"
#include "../support.h"

struct stream {
  uint32_t length;  /* in events, which is the position of the next */
  uint32_t written; /* those before this position are in the file */
  uint32_t owed;    /* instructions that no event carries yet */
  bool in_tick;
  bool
      is_timed; /* by a timer, whereas a kernel may also do a tick's work because it has piled up */
  int file;
  struct event* buffer;
};

extern struct stream streams[MAX_CORES];

/* Starts a trace in the directory `path`, in place of any that is there. */
void begin_streams(const char* path, uint64_t most_bytes);

/* Returns whether the trace is whole. If it has outgrown its limit, it is not. */
bool finish_streams(void);

/* Gives the event the instructions that are owed. */
void append(unsigned core, struct event event);

/* Returns NULL if there is none that can still be changed. */
struct event* last_event(unsigned core);

void set_lock_role(unsigned core, uint32_t position, enum lock_role role, uint32_t site);

/* Drops the events from `position` on, unless some have reached the file. */
void rewind_stream(unsigned core, uint32_t position);

#endif
