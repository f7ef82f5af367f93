/* What a program's streams, queues and files hold, seen without taking any of it. */
#ifndef USER_FUZZ_CONTENTS_H
#define USER_FUZZ_CONTENTS_H

#include <stdint.h>
#include <sys/stat.h>

#include "fuzz/parse.h"

enum { WATCHED_DESCRIPTORS = 24, WATCHED_BYTES = 40960 };

struct contents {
  struct level {
    mode_t type;    /* zero if it is closed, or is an eventfd or the like */
    bool is_stream; /* a pipe, or a socket of bytes */
    long unread, offset, size;
    long events;
  } levels[WATCHED_DESCRIPTORS];
  uint64_t system_v; /* a digest */
  /* Timers add to these at any time, so only a loss means anything. */
  uint64_t pending_signals, readable_anonymous;
  bool has_zombie;
  /* The start of the file to which the call writes. */
  long byte_count;
  char bytes[WATCHED_BYTES];
};

bool is_transfer(const struct call* call);
void observe_contents(const struct call* call, struct contents* contents);

/* Each names what is wrong, or gives null. The second is for a call that says it moved `count`
 * bytes. */
const char* changed_contents(const struct contents* before, const struct contents* after);
const char* miscounted_contents(const struct call* call, long count, const struct contents* before,
                                const struct contents* after);

#endif
