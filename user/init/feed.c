#include "feed.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "init.h"

int start_feed(struct feed* feed, int port) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) < 0) fail("pipe");
  fcntl(ends[1], F_SETFL, O_NONBLOCK);
  fcntl(ends[1], F_SETPIPE_SZ, PIPE_LIMIT);
  feed->port = port;
  feed->pipe = ends[1];
  return ends[0];
}

const struct timespec* feed_wish(const struct feed* feed, struct pollfd* wish) {
  /* Without a rest after filling the pipe, we would be woken for each page that is read. */
  static const struct timespec rest = {.tv_nsec = 4000000};
  if (feed->pipe < 0 || feed->is_resting) {
    *wish = (struct pollfd){.fd = -1};
  } else if (feed->start < feed->end) {
    *wish = (struct pollfd){.fd = feed->pipe, .events = POLLOUT};
  } else {
    *wish = (struct pollfd){.fd = feed->port, .events = POLLIN};
  }
  return feed->is_resting ? &rest : NULL;
}

static void refill(struct feed* feed) {
  feed->start = feed->end = 0;
  /* Linux looks for data and then for the host, so its first answer of zero may be premature. */
  for (int zeros = 0; zeros < 2;) {
    ssize_t size = read(feed->port, feed->data + feed->end, sizeof feed->data - feed->end);
    if (size < 0 && errno != EAGAIN) fail("standard input");
    if (size < 0) return;
    zeros += size == 0;
    feed->end += (size_t)size;
    if (feed->end == sizeof feed->data) return;
  }
  if (feed->end > 0) return;
  close(feed->pipe);
  feed->pipe = -1;
}

void advance_feed(struct feed* feed, const struct pollfd* wish) {
  feed->is_resting = false;
  if (!wish->revents) return;
  if (feed->start == feed->end) refill(feed);
  if (feed->start == feed->end) return;
  ssize_t size = write(feed->pipe, feed->data + feed->start, feed->end - feed->start);
  if (size > 0) feed->start += (size_t)size;
  feed->is_resting = feed->start < feed->end;
}
