/* io_uring: the rings themselves, chains, and what is registered with them. */
#include "tests/rings.h"

#include <sys/eventfd.h>

#include "tests/runner/network.h"

struct ring ring;

static struct completion kept[64];
static int kept_count;

void start_ring(unsigned flags) {
  OK(open_ring(&ring, 8, (struct io_uring_params){.flags = flags, .sq_thread_idle = 1}));
}

struct completion completion_of(unsigned long name) {
  for (;;) {
    while (completions_ready(&ring)) kept[kept_count++] = take_completion(&ring);
    for (int index = 0; index < kept_count; index++) {
      struct completion found = kept[index];
      if (found.user_data != name) continue;
      memmove(kept + index, kept + index + 1, (--kept_count - index) * sizeof found);
      return found;
    }
    OK(enter_ring(&ring, 1));
  }
}

void expect_pending(void) {
  OK(enter_ring(&ring, 0));
  EXPECT_EQ(completions_ready(&ring) + kept_count, 0);
}

static long set_up(unsigned entries, struct io_uring_params parameters) {
  return syscall(SYS_io_uring_setup, entries, &parameters);
}

TEST(setup) {
  struct io_uring_params parameters = {0};
  int fd = OK(syscall(SYS_io_uring_setup, 5, &parameters));
  EXPECT_EQ(parameters.sq_entries, 8);
  EXPECT_EQ(parameters.cq_entries, 16);
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", fd)), "anon_inode:[io_uring]");
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 1L << 29), ENOMEM);
  FAILS(send_descriptor(make_socket_pair(SOCK_STREAM).writer, fd), EINVAL);

  FAILS(set_up(0, (struct io_uring_params){0}), EINVAL);
  FAILS(set_up(1 << 20, (struct io_uring_params){0}), EINVAL);
  FAILS(set_up(1, (struct io_uring_params){.flags = 1U << 31}), EINVAL);
  FAILS(set_up(1, (struct io_uring_params){.flags = IORING_SETUP_DEFER_TASKRUN}), EINVAL);
  FAILS(set_up(8, (struct io_uring_params){.flags = IORING_SETUP_CQSIZE, .cq_entries = 2}), EINVAL);
  FAILS(syscall(SYS_io_uring_setup, 1, NULL), EFAULT);
  FAILS(syscall(SYS_io_uring_enter, CLOSED_FD, 0, 0, 0, NULL, 0), EBADF);
  FAILS(syscall(SYS_io_uring_enter, 0, 0, 0, 0, NULL, 0), EOPNOTSUPP);
  FAILS(syscall(SYS_io_uring_enter, fd, 0, 0, 1U << 30, NULL, 0), EINVAL);
}

TEST(probe) {
  start_ring(0);
  struct io_uring_probe* probe = (void*)map_private(PAGE);
  OK(register_with(&ring, IORING_REGISTER_PROBE, probe, 256));
  EXPECT(probe->ops[IORING_OP_READ].flags & IO_URING_OP_SUPPORTED);
  for (int opcode = 0; opcode <= probe->ops_len; opcode++) {
    if (probe->ops[opcode].flags & IO_URING_OP_SUPPORTED) continue;
    *next_entry(&ring) = (struct io_uring_sqe){.opcode = opcode, .user_data = 1};
    EXPECT_EQ(RESULT(1), -EINVAL);
  }
  FAILS(register_with(&ring, IORING_REGISTER_PROBE, probe, 256), EINVAL);
}

TEST(bad_entry_ends_the_batch) {
  start_ring(0);
  QUEUE(1, NOP);
  QUEUE(2, NOP, .flags = 0x80);
  QUEUE(3, NOP);
  EXPECT_EQ(enter_ring(&ring, 0), 2);
  EXPECT_EQ(RESULT(1), 0);
  EXPECT_EQ(RESULT(2), -EINVAL);
  EXPECT_EQ(syscall(SYS_io_uring_enter, ring.fd, 8, 0, 0, NULL, 0), 1);
  EXPECT_EQ(RESULT(3), 0);
}

TEST(overflow) {
  start_ring(0);
  for (int name = 0; name < 40; name++) {
    QUEUE(name, NOP);
    EXPECT_EQ(enter_ring(&ring, 0), 1);
  }
  EXPECT_EQ(completions_ready(&ring), 16);
  EXPECT(*ring.sq_flags & IORING_SQ_CQ_OVERFLOW);
  for (int name = 0; name < 40; name++) {
    OK(enter_ring(&ring, 1));
    EXPECT_EQ(take_completion(&ring).user_data, name);
  }
  EXPECT(!(*ring.sq_flags & IORING_SQ_CQ_OVERFLOW));
}

TEST(links) {
  start_ring(0);
  struct ends in = make_pipe(0), out = make_pipe(0);
  char text[4];
  QUEUE(1, READ, .fd = in.reader, BYTES(text, 4), .flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS);
  QUEUE(2, WRITE, .fd = out.writer, BYTES(text, 4));
  expect_pending();
  PUT(in.writer, "text");
  EXPECT_TEXT(take(out.reader, 9), "text");
  EXPECT_EQ(RESULT(2), 4);
  expect_pending();

  PUT(in.writer, "ab");
  QUEUE(1, READ, .fd = in.reader, BYTES(text, 4), .flags = IOSQE_IO_LINK);
  QUEUE(2, NOP);
  QUEUE(3, READ, .fd = CLOSED_FD, .flags = IOSQE_IO_HARDLINK);
  QUEUE(4, NOP);
  EXPECT_EQ(RESULT(1), 2);
  EXPECT_EQ(RESULT(2), -ECANCELED);
  EXPECT_EQ(RESULT(3), -EBADF);
  EXPECT_EQ(RESULT(4), 0);

  QUEUE(1, WRITE, .fd = out.writer, BYTES(text, 4), .flags = IOSQE_IO_LINK);
  QUEUE(2, FSYNC, .fsync_flags = 99);
  EXPECT_EQ(RESULT(1), -ECANCELED);
  EXPECT_EQ(RESULT(2), -EINVAL);
  EXPECT_EQ(ready_events(out.reader), 0);
}

TEST(drain) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  QUEUE(1, POLL_ADD, .fd = pipe.reader, .poll32_events = POLLIN);
  QUEUE(2, NOP, .flags = IOSQE_IO_DRAIN);
  QUEUE(3, NOP);
  expect_pending();
  PUT(pipe.writer, "x");
  OK(enter_ring(&ring, 3));
  for (int name = 1; name <= 3; name++) EXPECT_EQ(take_completion(&ring).user_data, name);
}

TEST(eventfd_and_poll) {
  start_ring(0);
  int counter = OK(eventfd(0, EFD_NONBLOCK));
  FAILS(register_with(&ring, IORING_REGISTER_EVENTFD, &ring.fd, 1), EINVAL);
  OK(register_with(&ring, IORING_REGISTER_EVENTFD, &counter, 1));
  FAILS(register_with(&ring, IORING_REGISTER_EVENTFD, &counter, 1), EBUSY);
  EXPECT_EQ(ready_events(ring.fd), POLLOUT);
  QUEUE(1, TIMEOUT, AFTER(MILLISECOND));
  OK(enter_ring(&ring, 0));
  await_events(counter, POLLIN);
  EXPECT_EQ(ready_events(ring.fd), POLLIN | POLLOUT);

  eventfd_t count;
  OK(eventfd_read(counter, &count));
  *ring.cq_flags |= IORING_CQ_EVENTFD_DISABLED;
  EXPECT_EQ(RUN(NOP), 0);
  FAILS(eventfd_read(counter, &count), EAGAIN);
  OK(register_with(&ring, IORING_UNREGISTER_EVENTFD, NULL, 0));
}

TEST(deferred_until_asked) {
  start_ring(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  struct ends pipe = make_pipe(0);
  char byte = 0;
  QUEUE(1, READ, .fd = pipe.reader, BYTES(&byte, 1));
  expect_pending();
  PUT(pipe.writer, "x");
  EXPECT(*ring.sq_flags & IORING_SQ_TASKRUN);
  EXPECT_EQ(peek(&byte), 0);
  IN_CHILD { FAILS(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0), EEXIST); }
  EXPECT_EQ(RESULT(1), 1);
  EXPECT_EQ(byte, 'x');
}

TEST(submission_thread) {
  start_ring(IORING_SETUP_SQPOLL);
  struct ends pipe = make_pipe(0);
  for (int round = 0; round < 3; round++) {
    while (!(*ring.sq_flags & IORING_SQ_NEED_WAKEUP)) sleep_for(MILLISECOND);
    QUEUE(1, WRITE, .fd = pipe.writer, BYTES("text", 4));
    publish_entries(&ring);
    OK(syscall(SYS_io_uring_enter, ring.fd, 1, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0));
    EXPECT_TEXT(take(pipe.reader, 9), "text");
    EXPECT_EQ(RESULT(1), 4);
  }
}

TEST(restrictions) {
  start_ring(IORING_SETUP_R_DISABLED);
  FAILS(enter_ring(&ring, 0), EBADFD);
  struct io_uring_restriction only = {.opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_NOP};
  OK(register_with(&ring, IORING_REGISTER_RESTRICTIONS, &only, 1));
  OK(register_with(&ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0));
  EXPECT_EQ(RUN(NOP), 0);
  EXPECT_EQ(RUN(WRITE, .fd = open_with("file", ""), BYTES("x", 1)), -EACCES);
  FAILS(register_with(&ring, IORING_REGISTER_FILES, (int[]){0}, 1), EACCES);
}

TEST(messages) {
  start_ring(0);
  struct ring other;
  OK(open_ring(&other, 2, (struct io_uring_params){0}));
  EXPECT_EQ(RUN(MSG_RING, .fd = other.fd, .off = 7, .len = 9), 0);
  OK(enter_ring(&other, 1));
  struct completion message = take_completion(&other);
  EXPECT_EQ(message.user_data, 7);
  EXPECT_EQ(message.res, 9);
  EXPECT_EQ(RUN(MSG_RING, .fd = 0), -EBADFD);
}

static struct ends shared_pipe;

static void* read_and_leave(void* byte) {
  QUEUE(1, READ, .fd = shared_pipe.reader, BYTES(byte, 1));
  expect_pending();
  return NULL;
}

TEST(exit_cancels) {
  start_ring(0);
  shared_pipe = make_pipe(0);
  char byte;
  join_thread(start_thread(read_and_leave, &byte));
  PUT(shared_pipe.writer, "x");
  EXPECT_LT(RESULT(1), 0);
  EXPECT_TEXT(take(shared_pipe.reader, 1), "x");
}

PROGRAM(awaits_end_of_input) { EXPECT_TEXT(take(0, 1), ""); }

TEST(exec_cancels) {
  IN_CHILD {
    start_ring(0);
    struct ends pipe = make_pipe(O_CLOEXEC);
    OK(dup2(pipe.reader, 0));
    QUEUE(1, POLL_ADD, .fd = pipe.writer, .poll32_events = POLLPRI);
    expect_pending();
    execute(COMMAND("awaits_end_of_input"));
  }
}

TEST(closing_lets_go) {
  struct ends pipe = make_pipe(0);
  int fd = OK(set_up(1, (struct io_uring_params){.flags = IORING_SETUP_SQPOLL}));
  OK(syscall(SYS_io_uring_register, fd, IORING_REGISTER_FILES, &pipe.writer, 1));
  OK(close(pipe.writer));
  EXPECT_EQ(ready_events(pipe.reader), 0);
  OK(close(fd));
  EXPECT_TEXT(take(pipe.reader, 1), "");
}

enum { RELAYERS = 4, LAPS = 300 };
static struct ends relay_pipes[RELAYERS];

/* Each has a ring, and passes a byte on, while its time limits and their cancellations race. */
static void relay(int index) {
  struct ring own;
  OK(open_ring(&own, 4, (struct io_uring_params){0}));
  for (int laps = 0; laps < LAPS;) {
    char byte;
    *next_entry(&own) = (struct io_uring_sqe){IORING_OP_READ, IOSQE_IO_LINK,
                                              .fd = relay_pipes[index].reader, BYTES(&byte, 1)};
    *next_entry(&own) =
        (struct io_uring_sqe){IORING_OP_LINK_TIMEOUT, .user_data = 1, AFTER(MILLISECOND / 4)};
    while (own.queued || completions_ready(&own) < 2) OK(enter_ring(&own, 2));
    for (int left = 2; left > 0; left--) {
      struct completion completion = take_completion(&own);
      if (completion.user_data || completion.res == -ECANCELED) continue;
      EXPECT_EQ(completion.res, 1);
      PUT(relay_pipes[(index + 1) % RELAYERS].writer, "x");
      laps++;
    }
  }
}

TEST(relay) {
  for (int index = 0; index < RELAYERS; index++) relay_pipes[index] = make_pipe(0);
  PUT(relay_pipes[0].writer, "x");
  run_threads(RELAYERS, relay);
  EXPECT_TEXT(take(relay_pipes[0].reader, 9), "x");
}
