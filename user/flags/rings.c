/* The flags and requests of io_uring. */
#include <errno.h>

#include "flags/probe.h"
#include "lib/ring.h"

static struct ring new_ring(unsigned flags) {
  struct ring ring;
  MUST(open_ring(&ring, 2, (struct io_uring_params){.flags = flags}));
  return ring;
}

FAMILY(ring_setup, "io_uring_setup", "linux/io_uring.h", "IORING_SETUP_.*") {
  unsigned needed = x == IORING_SETUP_SQ_AFF          ? IORING_SETUP_SQPOLL
                    : x == IORING_SETUP_TASKRUN_FLAG  ? IORING_SETUP_COOP_TASKRUN
                    : x == IORING_SETUP_DEFER_TASKRUN ? IORING_SETUP_SINGLE_ISSUER
                                                      : 0;
  struct io_uring_params parameters = {
      .cq_entries = 4, .flags = x | needed, .wq_fd = new_ring(0).fd};
  return CALL(io_uring_setup, 2, &parameters);
}

FAMILY(ring_opcode, "io_uring_enter: opcodes", "linux/io_uring.h", "IORING_OP_(?!LAST).*") {
  struct io_uring_probe* probe = (struct io_uring_probe*)buffer;
  struct ring ring = new_ring(0);
  MUST(register_with(&ring, IORING_REGISTER_PROBE, probe, 256));
  if (probe->ops[x].flags & IO_URING_OP_SUPPORTED) return 0;
  *next_entry(&ring) = (struct io_uring_sqe){.opcode = x};
  MUST(enter_ring(&ring, 1));
  errno = -take_completion(&ring).res;
  return errno ? -1 : 0;
}
