#include <sys/uio.h>

#include "tests/test.h"

enum { CAPACITY = 65536 };

static char buffer[CAPACITY];

TEST(bytes_arrive_in_order) {
  struct ends pipe = make_pipe(0);
  int waiting;
  PUT(pipe.writer, "ab");
  EXPECT_EQ(writev(pipe.writer, (struct iovec[]){{"cd", 2}, {"e", 1}}, 2), 3);
  OK(ioctl(pipe.reader, FIONREAD, &waiting));
  EXPECT_EQ(waiting, 5);
  EXPECT_TEXT(take(pipe.reader, 3), "abc");
  EXPECT_TEXT(take(pipe.reader, 10), "de");
  EXPECT_EQ(read(pipe.reader, buffer, 0), 0);
}

TEST(is_not_a_file) {
  struct ends pipe = make_pipe(0);
  EXPECT(S_ISFIFO(FSTAT(pipe.reader).st_mode));
  EXPECT_EQ(FSTAT(pipe.reader).st_ino, FSTAT(pipe.writer).st_ino);
  EXPECT_NE(FSTAT(pipe.reader).st_ino, FSTAT(make_pipe(0).reader).st_ino);
  FAILS(lseek(pipe.reader, 0, SEEK_CUR), ESPIPE);
  FAILS(pread(pipe.reader, buffer, 1, 0), ESPIPE);
  FAILS(pwrite(pipe.writer, "x", 1, 0), ESPIPE);
  FAILS(write(pipe.reader, "x", 1), EBADF);
  FAILS(read(pipe.writer, buffer, 1), EBADF);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, pipe.reader, 0), ENODEV);
}

TEST(flags) {
  struct ends pipe = make_pipe(O_CLOEXEC | O_NONBLOCK);
  EXPECT_EQ(fcntl(pipe.reader, F_GETFL), O_RDONLY | O_NONBLOCK);
  EXPECT_EQ(fcntl(pipe.writer, F_GETFL), O_WRONLY | O_NONBLOCK);
  EXPECT_EQ(fcntl(pipe.writer, F_GETFD), FD_CLOEXEC);
  FAILS(pipe2((int[2]){0}, O_APPEND), EINVAL);
}

TEST(end_of_file) {
  struct ends pipe = make_pipe(O_NONBLOCK);
  int copy = OK(dup(pipe.writer));
  OK(close(pipe.writer));
  IN_CHILD {}
  FAILS(read(pipe.reader, buffer, 1), EAGAIN);
  PUT(copy, "last");
  OK(close(copy));
  EXPECT_TEXT(take(pipe.reader, 10), "last");
  EXPECT_EQ(read(pipe.reader, buffer, 1), 0);
}

TEST(exit_gives_end_of_file_before_reaping) {
  struct ends pipe = make_pipe(0);
  CHILD(writer) { await_state(getppid(), 'S'); }
  OK(close(pipe.writer));
  EXPECT_EQ(read(pipe.reader, buffer, 1), 0);
  EXPECT_EXIT(writer, 0);
}

TEST(broken) {
  struct ends pipe = make_pipe(0);
  OK(close(pipe.reader));
  DIES_OF(SIGPIPE) { PUT(pipe.writer, "x"); }
  count_signal(SIGPIPE, 0);
  EXPECT_EQ(write(pipe.writer, "", 0), 0);
  FAILS(write(pipe.writer, "x", 1), EPIPE);
  EXPECT_EQ(deliveries[SIGPIPE], 1);
}

TEST(close_wakes_blocked_writer) {
  struct ends pipe = make_pipe(0);
  fill(pipe.writer);
  CHILD(writer) {
    OK(close(pipe.reader));
    PUT(pipe.writer, "x");
  }
  await_state(writer, 'S');
  OK(close(pipe.reader));
  EXPECT_KILLED(writer, SIGPIPE);
}

TEST(full) {
  struct ends pipe = make_pipe(O_NONBLOCK);
  EXPECT_EQ(fcntl(pipe.writer, F_GETPIPE_SZ), CAPACITY);
  EXPECT_EQ(fill(pipe.writer), CAPACITY);
  FAILS(write(pipe.writer, "x", 1), EAGAIN);
  EXPECT_EQ(read(pipe.reader, buffer, 100), 100);
  FAILS(write(pipe.writer, buffer, PIPE_BUF), EAGAIN); /* all or nothing */
  EXPECT_EQ(read(pipe.reader, buffer, 2 * PAGE - 100), 2 * PAGE - 100);
  EXPECT_EQ(write(pipe.writer, buffer, 4 * PAGE), 2 * PAGE);
}

TEST(signal_cuts_a_write_short) {
  struct ends pipe = make_pipe(0);
  char* data = memset(map_private(2L * CAPACITY), 1, 2L * CAPACITY);
  keep_interrupting(SA_RESTART);
  EXPECT_EQ(write(pipe.writer, data, 2L * CAPACITY), CAPACITY);
}

TEST(named) {
  OK(mkfifo("fifo", 0600));
  FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
  int reader = OK(open("fifo", O_RDONLY | O_NONBLOCK));
  EXPECT_EQ(read(reader, buffer, 1), 0);
  int writer = OK(open("fifo", O_WRONLY | O_TRUNC));
  EXPECT_EQ(FSTAT(writer).st_ino, STAT("fifo").st_ino);
  FAILS(read(reader, buffer, 1), EAGAIN);
  PUT(writer, "kept lost");
  EXPECT_TEXT(take(reader, 4), "kept");
  OK(close(reader));
  OK(close(writer));
  FAILS(read(OK(open("fifo", O_RDWR | O_NONBLOCK)), buffer, 1), EAGAIN);
}

TEST(named_open_waits_for_the_other_end) {
  OK(mkfifo("fifo", 0600));
  CHILD(reader) { EXPECT_TEXT(contents("fifo"), "first"); }
  await_state(reader, 'S');
  int fd = OK(open("fifo", O_WRONLY));
  PUT(fd, "first");
  OK(close(fd));
  EXPECT_EXIT(reader, 0);

  CHILD(writer) { PUT(OK(open("fifo", O_WRONLY)), "second"); }
  await_state(writer, 'S');
  EXPECT_TEXT(contents("fifo"), "second");
  EXPECT_EXIT(writer, 0);
}

/* The open wakes the writer, which may be gone again before that open returns. */
TEST(named_open_meets_a_brief_writer) {
  OK(mkfifo("fifo", 0600));
  pin_to_cpu(0);
  for (int round = 0; round < 50; round++) {
    CHILD(writer) {
      pin_to_cpu(cpu_count() - 1);
      OK(close(OK(open("fifo", O_WRONLY))));
    }
    await_state(writer, 'S');
    OK(close(OK(open("fifo", O_RDONLY))));
    EXPECT_EXIT(writer, 0);
  }
}

TEST(only_a_pipe_has_a_size) { FAILS(fcntl(open_with("file", ""), F_GETPIPE_SZ), EBADF); }
