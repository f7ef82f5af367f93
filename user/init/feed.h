/* Passes what comes from the host's port into a pipe, without ever waiting.
 *
 * A command gets the pipe rather than the port, which could not be opened again as /dev/stdin. */
#ifndef INIT_FEED_H
#define INIT_FEED_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

struct feed {
  int port;
  int pipe; /* -1 once the input has ended */
  bool is_resting;
  size_t start, end;
  unsigned char data[1 << 17];
};

/* Returns the end of the pipe to read from. The caller keeps it open, so that no write fails. */
int start_feed(struct feed* feed, int port);

/* Says what the feed is waiting for, and returns the longest time to wait, or null. */
const struct timespec* feed_wish(const struct feed* feed, struct pollfd* wish);

/* After each wait. */
void advance_feed(struct feed* feed, const struct pollfd* wish);

#endif
