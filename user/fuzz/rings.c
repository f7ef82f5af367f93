#include "fuzz/rings.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <time.h>

#include "fuzz/layout.h"
#include "lib/ring.h"

enum { ROOM = 8 };

long submit_entries(const void* entries, long count) {
  static struct ring shared;
  if (!shared.fd) {
    if (open_ring(&shared, ROOM, (struct io_uring_params){0}) < 0) return -errno;
    dup2(shared.fd, RING_FD);
    close(shared.fd);
  }
  struct ring ring = shared;
  ring.fd = RING_FD;
  if (!ring.entries) return -EAGAIN; /* another thread is making it */
  for (long index = 0; index < count; index++)
    *next_entry(&ring) = ((const struct io_uring_sqe*)entries)[index];
  long result = enter_ring(&ring, 0);
  *ring.cq_head = *ring.cq_tail;
  return result < 0 ? -errno : result;
}

long submit_block(const void* block) {
  static aio_context_t context;
  if (!context && syscall(SYS_io_setup, ROOM, &context) < 0) return -errno;
  struct io_event events[ROOM];
  syscall(SYS_io_getevents, context, 0, ROOM, events, &(struct timespec){0});
  return syscall(SYS_io_submit, context, 1, &block) < 0 ? -errno : 1;
}
