/* Many operations for one call: io_uring, and the older calls of io_setup. */
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/socket.h>

#include "bench/calls/calls.h"
#include "bench/rings.h"

enum { MOST_IN_A_BATCH = 256 };

static char record[RECORD_BYTES];

static void open_record(struct worker* self) {
  if (self->size > MOST_IN_A_BATCH) errx(EXIT_FAILURE, "too large a batch");
  self->fds[0] = create_file(self->name, 0);
  MUST_MOVE(write(self->fds[0], record, sizeof record), sizeof record);
}

static void read_by_calls(struct worker* self) {
  for (long left = self->size; left > 0; left--)
    MUST_MOVE(pread(self->fds[0], record, sizeof record, 0), sizeof record);
}

static void open_record_and_ring(struct worker* self) {
  open_record(self);
  open_own_ring(self, MOST_IN_A_BATCH);
}

static void do_nothing(struct worker* self) { run_batch(self, IORING_OP_NOP, -1, NULL, 0, 0); }

static void read_by_ring(struct worker* self) {
  run_batch(self, IORING_OP_READ, self->fds[0], record, sizeof record, 0);
}

static void write_by_ring(struct worker* self) {
  run_batch(self, IORING_OP_WRITE, self->fds[0], record, sizeof record, 0);
}

static void open_pair_and_ring(struct worker* self) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, self->fds));
  open_own_ring(self, 2);
}

static void run_pair(struct worker* self, struct io_uring_sqe first, struct io_uring_sqe second) {
  struct ring* ring = self->state;
  *next_entry(ring) = first;
  *next_entry(ring) = second;
  submit_and_await(ring, 2);
  for (int left = 2; left > 0; left--) {
    struct completion completion = take_completion(ring);
    if (completion.res != (long)completion.user_data)
      errx(EXIT_FAILURE, "a request gave %d", completion.res);
  }
}

/* An entry's user_data is the result that it should have. */
static struct io_uring_sqe one_byte(int opcode, int fd) {
  return (struct io_uring_sqe){opcode, .fd = fd, .addr = (long)record, .len = 1, .user_data = 1};
}

static void wait_for_message(struct worker* self) {
  run_pair(self, one_byte(IORING_OP_RECV, self->fds[0]), one_byte(IORING_OP_SEND, self->fds[1]));
}

static void cancel_poll(struct worker* self) {
  const unsigned long name = -ECANCELED;
  run_pair(self,
           (struct io_uring_sqe){IORING_OP_POLL_ADD, .fd = self->fds[0], .poll32_events = POLLIN,
                                 .user_data = name},
           (struct io_uring_sqe){IORING_OP_ASYNC_CANCEL, .addr = name});
}

static void write_then_read(struct worker* self) {
  struct io_uring_sqe first = one_byte(IORING_OP_WRITE, self->fds[0]);
  first.flags = IOSQE_IO_LINK;
  run_pair(self, first, one_byte(IORING_OP_READ, self->fds[0]));
}

static aio_context_t context;
static struct iocb blocks[MOST_IN_A_BATCH], *pointers[MOST_IN_A_BATCH];

static void set_up_context(struct worker* self) {
  open_record(self);
  MUST(syscall(SYS_io_setup, MOST_IN_A_BATCH, &context));
  for (int index = 0; index < MOST_IN_A_BATCH; index++) {
    blocks[index] = (struct iocb){
        .aio_fildes = self->fds[0], .aio_buf = (long)record, .aio_nbytes = sizeof record};
    pointers[index] = &blocks[index];
  }
}

static void read_by_context(struct worker* self) {
  struct io_event events[MOST_IN_A_BATCH];
  MUST_MOVE(syscall(SYS_io_submit, context, self->size, pointers), self->size);
  MUST_MOVE(syscall(SYS_io_getevents, context, self->size, self->size, events, NULL), self->size);
  for (long index = 0; index < self->size; index++) MUST_MOVE(events[index].res, sizeof record);
}

const struct mode batch_modes[] = {
    {"preads", "N calls of pread, 64 bytes each", .size = 32, .prepare = open_record,
     .operate = read_by_calls},
    {"ring-nop", "io_uring, N entries that do nothing", .size = 32, .prepare = open_record_and_ring,
     .operate = do_nothing},
    {"ring-read", "io_uring, N reads of 64 bytes", .size = 32, .prepare = open_record_and_ring,
     .operate = read_by_ring},
    {"ring-write", "io_uring, N writes of 64 bytes", .size = 32, .prepare = open_record_and_ring,
     .operate = write_by_ring},
    {"ring-link", "io_uring, a write and a read that is linked to it",
     .prepare = open_record_and_ring, .operate = write_then_read},
    {"ring-recv", "io_uring, a recv that has to wait and the send that ends it",
     .prepare = open_pair_and_ring, .operate = wait_for_message},
    {"ring-cancel", "io_uring, a poll and its cancellation", .prepare = open_pair_and_ring,
     .operate = cancel_poll},
    {"aio-read", "io_submit + io_getevents, N reads of 64 bytes", .size = 32,
     .prepare = set_up_context, .operate = read_by_context},
    {0},
};
