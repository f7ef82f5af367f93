/* Linux's older calls for asynchronous I/O. */
#include "tests/test.h"

#include <linux/aio_abi.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

static aio_context_t context;

#define BLOCK(command, fd, pointer, size, ...)          \
  (&(struct iocb){.aio_lio_opcode = IOCB_CMD_##command, \
                  .aio_fildes = (fd),                   \
                  .aio_buf = (uintptr_t)(pointer),      \
                  .aio_nbytes = (size),                 \
                  __VA_ARGS__})

static long submit(struct iocb* block) { return syscall(SYS_io_submit, context, 1, &block); }

static struct io_event next_event(void) {
  struct io_event event;
  EXPECT_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
  return event;
}

static long run(struct iocb* block) {
  EXPECT_EQ(submit(block), 1);
  struct io_event event = next_event();
  EXPECT_EQ(event.obj, block);
  EXPECT_EQ(event.data, block->aio_data);
  return event.res;
}

TEST(transfers) {
  OK(syscall(SYS_io_setup, 4, &context));
  int fd = open_with("file", ""), counter = OK(eventfd(0, 0));
  char text[9] = "";
  struct iovec halves[] = {{text, 1}, {text + 1, 7}};
  EXPECT_EQ(run(BLOCK(PWRITE, fd, "text", 4, .aio_data = 7)), 4);
  EXPECT_EQ(run(BLOCK(PREADV, fd, halves, 2, .aio_offset = 1)), 3);
  EXPECT_TEXT(text, "ext");
  EXPECT_EQ(run(BLOCK(FSYNC, fd, 0, 0, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = counter)), 0);
  eventfd_t count;
  OK(eventfd_read(counter, &count));
  EXPECT_EQ(count, 1);
  EXPECT_EQ(run(BLOCK(PREAD, fd, free_range(PAGE), 4)), -EFAULT);
}

TEST(errors) {
  FAILS(syscall(SYS_io_setup, 0, &context), EINVAL);
  FAILS(syscall(SYS_io_setup, 1 << 20, &context), EAGAIN);
  OK(syscall(SYS_io_setup, 4, &context));
  FAILS(syscall(SYS_io_setup, 4, &context), EINVAL);
  int fd = open_with("file", "text");
  char text[4];
  FAILS(submit(NULL), EFAULT);
  FAILS(submit(BLOCK(PREAD, CLOSED_FD, text, 4)), EBADF);
  FAILS(submit(BLOCK(PWRITE, OK(open("file", O_RDONLY)), text, 4)), EBADF);
  FAILS(submit(BLOCK(PREAD, fd, text, 4, .aio_offset = -1)), EINVAL);
  FAILS(submit(BLOCK(NOOP, fd, 0, 0)), EINVAL);
  FAILS(submit(BLOCK(FSYNC, make_pipe(0).reader, 0, 0)), EINVAL);
  FAILS(submit(BLOCK(PREAD, fd, text, 4, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = fd)), EINVAL);
  FAILS(syscall(SYS_io_getevents, context, 2, 1, text, NULL), EINVAL);
  FAILS(syscall(SYS_io_getevents, map_private(PAGE), 0, 1, text, NULL), EINVAL);
  IN_CHILD { FAILS(submit(BLOCK(PREAD, fd, text, 4)), EINVAL); }
  OK(syscall(SYS_io_destroy, context));
  FAILS(syscall(SYS_io_destroy, context), EINVAL);
}

TEST(full) {
  OK(syscall(SYS_io_setup, 4, &context));
  struct iocb* block = BLOCK(PWRITE, open_with("file", ""), "x", 1);
  int count = 0;
  while (MAY_FAIL(submit(block), EAGAIN)) count++;
  EXPECT_GE(count, 4);
  for (int lap = 0; lap < 3; lap++) {
    struct io_event* events = (void*)map_private(count * sizeof *events);
    EXPECT_EQ(syscall(SYS_io_getevents, context, count, count + 1, events, NULL), count);
    for (int index = 0; index < count; index++) EXPECT_EQ(events[index].res + submit(block), 2);
  }
}

TEST(poll_and_cancel) {
  OK(syscall(SYS_io_setup, 4, &context));
  struct ends pipe = make_pipe(0);
  struct iocb* block = BLOCK(POLL, pipe.reader, POLLIN, 0);
  struct io_event event;
  EXPECT_EQ(submit(block), 1);
  EXPECT_TAKES(
      MILLISECOND,
      EXPECT_EQ(syscall(SYS_io_getevents, context, 1, 1, &event, DURATION(MILLISECOND)), 0));
  FAILS(syscall(SYS_io_cancel, context, block, &event), EINPROGRESS);
  EXPECT_EQ(next_event().res, 0);
  FAILS(syscall(SYS_io_cancel, context, block, &event), EINVAL);

  EXPECT_EQ(submit(block), 1);
  pid_t writer = put_when_asleep(pipe.writer, "x");
  EXPECT(next_event().res & POLLIN);
  EXPECT_EXIT(writer, 0);

  EXPECT_EQ(submit(BLOCK(POLL, pipe.writer, POLLPRI, 0)), 1);
  OK(syscall(SYS_io_destroy, context));
}

TEST(signal_mask) {
  OK(syscall(SYS_io_setup, 4, &context));
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  OK(raise(SIGUSR1));
  struct io_event event;
  unsigned long mask[] = {(uintptr_t)SIGNALS(SIGUSR2), 8};
  FAILS(syscall(SYS_io_pgetevents, context, 1, 1, &event, NULL, mask), EINTR);
  EXPECT_EQ(deliveries[SIGUSR1], 1);
  EXPECT(is_blocked(SIGUSR1));
}
