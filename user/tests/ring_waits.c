/* io_uring: polling, time-outs and cancellation. */
#include "tests/rings.h"

#define HOUR (3600 * SECOND)

TEST(poll) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  EXPECT_EQ(RUN(POLL_ADD, .fd = pipe.writer, .poll32_events = POLLOUT), POLLOUT);
  QUEUE(1, POLL_ADD, .fd = pipe.reader, .poll32_events = POLLIN, .len = IORING_POLL_ADD_MULTI);
  expect_pending();
  for (int name = 1; name <= 2; name++) {
    PUT(pipe.writer, "x");
    struct completion completion = completion_of(name);
    EXPECT(completion.res & POLLIN);
    EXPECT_EQ(completion.flags, IORING_CQE_F_MORE);
    EXPECT_TEXT(take(pipe.reader, 1), "x");
    EXPECT_EQ(RUN(POLL_REMOVE, BYTES(name, IORING_POLL_UPDATE_USER_DATA | IORING_POLL_ADD_MULTI),
                  .off = name + 1),
              0);
  }
  EXPECT_EQ(RUN(POLL_REMOVE, .addr = 1), -ENOENT);
  EXPECT_EQ(RUN(POLL_REMOVE, .addr = 3), 0);
  EXPECT_EQ(RESULT(3), -ECANCELED);
}

TEST(timeouts) {
  start_ring(0);
  EXPECT_TAKES(5 * MILLISECOND, EXPECT_EQ(RUN(TIMEOUT, AFTER(5 * MILLISECOND)), -ETIME));
  long soon = now_on(CLOCK_REALTIME) + 5 * MILLISECOND;
  EXPECT_EQ(
      RUN(TIMEOUT, AFTER(soon), .timeout_flags = IORING_TIMEOUT_ABS | IORING_TIMEOUT_REALTIME),
      -ETIME);
  EXPECT_GE(now_on(CLOCK_REALTIME), soon);
  EXPECT_EQ(RUN(TIMEOUT, AFTER(-1)), -EINVAL);

  QUEUE(1, TIMEOUT, AFTER(HOUR), .off = 2);
  EXPECT_EQ(RUN(NOP), 0);
  expect_pending();
  EXPECT_EQ(RUN(NOP), 0);
  EXPECT_EQ(RESULT(1), 0);

  QUEUE(1, TIMEOUT, AFTER(HOUR));
  QUEUE(2, TIMEOUT, AFTER(HOUR));
  EXPECT_EQ(RUN(TIMEOUT_REMOVE, .addr = 1), 0);
  EXPECT_EQ(RESULT(1), -ECANCELED);
  EXPECT_EQ(RUN(TIMEOUT_REMOVE, .addr = 2, .addr2 = AT(DURATION(1)),
                .timeout_flags = IORING_TIMEOUT_UPDATE),
            0);
  EXPECT_EQ(RESULT(2), -ETIME);
}

TEST(linked_timeouts) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  for (int has_input = 0; has_input <= 1; has_input++) {
    char byte;
    QUEUE(1, READ, .fd = pipe.reader, BYTES(&byte, 1), .flags = IOSQE_IO_LINK);
    QUEUE(2, LINK_TIMEOUT, AFTER(has_input ? HOUR : MILLISECOND), .flags = IOSQE_IO_LINK);
    QUEUE(3, NOP);
    OK(enter_ring(&ring, 0));
    if (has_input) PUT(pipe.writer, "x");
    EXPECT_EQ(RESULT(1), has_input ? 1 : -ECANCELED);
    EXPECT_EQ(RESULT(2), has_input ? -ECANCELED : -ETIME);
    EXPECT_EQ(RESULT(3), has_input ? 0 : -ECANCELED);
  }
  EXPECT_EQ(RUN(LINK_TIMEOUT, AFTER(1)), -EINVAL);
}

static void* cancel_the_first(void* unused) {
  struct io_uring_sync_cancel_reg which = {.addr = 1, .timeout = {-1, -1}};
  EXPECT_EQ(register_with(&ring, IORING_REGISTER_SYNC_CANCEL, &which, 1), 0);
  return unused;
}

TEST(cancel) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  char byte;
  for (int name = 1; name <= 4; name++) QUEUE(name, READ, .fd = pipe.reader, BYTES(&byte, 1));
  expect_pending();
  join_thread(start_thread(cancel_the_first, NULL));
  EXPECT_EQ(RUN(ASYNC_CANCEL, .addr = 2), 0);
  EXPECT_EQ(RUN(ASYNC_CANCEL, .addr = 2), -ENOENT);
  EXPECT_EQ(RUN(ASYNC_CANCEL, .cancel_flags = IORING_ASYNC_CANCEL_ANY), 2);
  for (int name = 1; name <= 4; name++) EXPECT_EQ(RESULT(name), -ECANCELED);
  PUT(pipe.writer, "x");
  EXPECT_TEXT(take(pipe.reader, 1), "x");
}

static long wait_with(struct io_uring_getevents_arg argument) {
  return syscall(SYS_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                 &argument, sizeof argument);
}

TEST(ends_of_a_wait) {
  start_ring(0);
  EXPECT_TAKES(
      MILLISECOND,
      FAILS(wait_with((struct io_uring_getevents_arg){.ts = AT(DURATION(MILLISECOND))}), ETIME));
  count_signal(SIGUSR1, SA_RESTART);
  block(SIGUSR1);
  OK(raise(SIGUSR1));
  FAILS(wait_with((struct io_uring_getevents_arg){AT(SIGNALS(SIGUSR2)), 8, 0, 0}), EINTR);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT(is_blocked(SIGUSR1));
}

TEST(sleep_is_not_cut_short) {
  start_ring(0);
  QUEUE(1, TIMEOUT, AFTER(MILLISECOND));
  OK(enter_ring(&ring, 0));
  EXPECT_TAKES(20 * MILLISECOND, OK(nanosleep(DURATION(20 * MILLISECOND), NULL)));
  EXPECT_EQ(RESULT(1), -ETIME);
}
