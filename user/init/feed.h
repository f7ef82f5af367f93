/* Passes what comes from the host's port into a pipe, without ever waiting.
 *
 * A command gets the pipe rather than the port, which could not be opened again as /dev/stdin. */
#ifndef INIT_FEED_H
#define INIT_FEED_H

#include <poll.h>
#include <stddef.h>

struct feed {
  int port;
  int pipe; /* -1 once the input has ended */
  size_t start, end;
  unsigned char data[1 << 16];
};

/* Returns the end of the pipe to read from. The caller keeps it open, so that no write fails. */
int start_feed(struct feed* feed, int port);

/* What the feed is waiting for. */
struct pollfd feed_wish(const struct feed* feed);

void advance_feed(struct feed* feed);

#endif
