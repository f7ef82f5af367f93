/* The descriptor table. */
#include "tests/test.h"

static bool is_open(int fd) { return MAY_FAIL(fcntl(fd, F_GETFD), EBADF); }

TEST(lowest_is_chosen) {
  enum { COUNT = 300 };
  for (int fd = 3; fd < COUNT; fd++) EXPECT_EQ(open(".", O_RDONLY), fd);
  static const int closed[] = {200, 5, 64, 130, 63};
  for (int index = 0; index < COUNT_OF(closed); index++) OK(close(closed[index]));
  EXPECT_EQ(dup(3), 5);
  struct ends pipe = make_pipe(0);
  EXPECT_EQ(pipe.reader, 63);
  EXPECT_EQ(pipe.writer, 64);
  FAILS(open("missing", O_RDONLY), ENOENT);
  EXPECT_EQ(open(".", O_RDONLY), 130);
  EXPECT_EQ(dup(3), 200);
  EXPECT_EQ(dup(3), COUNT);
}

TEST(bad_descriptors) {
  static const int bad[] = {CLOSED_FD, -1, INT_MAX, INT_MIN, 1 << 20};
  for (int index = 0; index < COUNT_OF(bad); index++) {
    int fd = bad[index];
    FAILS(close(fd), EBADF);
    FAILS(dup(fd), EBADF);
    FAILS(read(fd, (char[1]){0}, 1), EBADF);
    FAILS(write(fd, "x", 1), EBADF);
    FAILS(lseek(fd, 0, SEEK_SET), EBADF);
    FAILS(syscall(SYS_fstat, fd, &(struct stat){0}), EBADF);
    FAILS(fcntl(fd, F_GETFL), EBADF);
    FAILS(ioctl(fd, FIONREAD, &(int){0}), EBADF);
  }
}

TEST(duplicates_share_offset_and_status) {
  int fd = open_with("file", "abcdef");
  int copy = OK(dup(fd));
  int separate = OK(open("file", O_RDWR));
  EXPECT_TEXT(take(fd, 2), "ab");
  EXPECT_TEXT(take(separate, 2), "ab");
  IN_CHILD { EXPECT_TEXT(take(fd, 2), "cd"); }
  OK(fcntl(fd, F_SETFL, O_NONBLOCK));
  OK(fcntl(fd, F_SETFD, FD_CLOEXEC));
  OK(close(fd));
  EXPECT_TEXT(take(copy, 2), "ef");
  EXPECT(fcntl(copy, F_GETFL) & O_NONBLOCK);
  EXPECT_EQ(fcntl(copy, F_GETFD), 0);
  EXPECT_EQ(fcntl(separate, F_GETFL) & O_NONBLOCK, 0);
}

TEST(dup2) {
  int fd = open_with("file", "text");
  struct ends pipe = make_pipe(O_CLOEXEC);
  FAILS(dup2(CLOSED_FD, pipe.writer), EBADF);
  EXPECT_EQ(dup2(pipe.writer, pipe.writer), pipe.writer);
  EXPECT_EQ(fcntl(pipe.writer, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(dup2(fd, pipe.writer), pipe.writer);
  EXPECT_EQ(fcntl(pipe.writer, F_GETFD), 0);
  EXPECT_TEXT(take(pipe.reader, 1), "");
  EXPECT_EQ(dup2(fd, 1000), 1000);
  EXPECT_TEXT(take(1000, 10), "text");
  FAILS(dup2(CLOSED_FD, CLOSED_FD), EBADF);
  FAILS(dup2(fd, -1), EBADF);
}

TEST(dup3) {
  EXPECT_EQ(dup3(STDIN_FILENO, 10, O_CLOEXEC), 10);
  EXPECT_EQ(fcntl(10, F_GETFD), FD_CLOEXEC);
  FAILS(syscall(SYS_dup3, 10, 10, 0), EINVAL);
  FAILS(syscall(SYS_dup3, 10, 11, O_NONBLOCK), EINVAL);
}

TEST(dup_from_minimum) {
  EXPECT_EQ(fcntl(STDIN_FILENO, F_DUPFD, 70), 70);
  EXPECT_EQ(syscall(SYS_fcntl, STDIN_FILENO, F_DUPFD_CLOEXEC, 70), 71);
  EXPECT_EQ(fcntl(71, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(fcntl(71, F_DUPFD, 0), 3);
  EXPECT_EQ(fcntl(3, F_GETFD), 0);
  FAILS(fcntl(3, F_DUPFD, -1), EINVAL);
  FAILS(fcntl(3, 12345), EINVAL);
}

TEST(status_flags) {
  int fd = OK(open("file", O_WRONLY | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
  EXPECT_EQ(fcntl(fd, F_GETFL) & ~O_LARGEFILE, O_WRONLY | O_APPEND);
  OK(fcntl(fd, F_SETFL, O_RDWR | O_NONBLOCK | O_TRUNC));
  EXPECT_EQ(fcntl(fd, F_GETFL) & ~O_LARGEFILE, O_WRONLY | O_NONBLOCK);
}

TEST(generic_ioctls) {
  int fd = open_with("file", "text");
  int value = 0;
  OK(ioctl(fd, FIONREAD, &value));
  EXPECT_EQ(value, 4);
  OK(ioctl(fd, FIONBIO, &value));
  EXPECT(fcntl(fd, F_GETFL) & O_NONBLOCK);
  OK(ioctl(fd, FIOCLEX));
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  OK(ioctl(fd, FIONCLEX));
  EXPECT_EQ(fcntl(fd, F_GETFD), 0);
  FAILS(ioctl(fd, TIOCGWINSZ, &(struct winsize){0}), ENOTTY);
}

TEST(fork_copies_the_table) {
  int fd = open_with("file", "");
  OK(dup3(fd, 500, O_CLOEXEC));
  IN_CHILD {
    EXPECT_EQ(fcntl(500, F_GETFD), FD_CLOEXEC);
    EXPECT_EQ(dup(fd), fd + 1);
    OK(close(fd));
  }
  EXPECT(is_open(fd));
  EXPECT(!is_open(fd + 1));
}

TEST(close_range) {
  for (int fd = 3; fd < 10; fd++) EXPECT_EQ(dup(STDIN_FILENO), fd);
  FAILS(syscall(SYS_close_range, 5, 4, 0), EINVAL);
  OK(syscall(SYS_close_range, 4, 5, 0));
  OK(syscall(SYS_close_range, 8, ~0U, 0));
  for (int fd = 3; fd < 10; fd++) EXPECT_EQ(is_open(fd), fd == 3 || fd == 6 || fd == 7);
}

static void* write_much(void* fd) {
  EXPECT_EQ(write(*(int*)fd, map_private(MIB), MIB), MIB);
  return NULL;
}

TEST(call_keeps_its_file_after_close) {
  struct ends pipe = make_pipe(0);
  pthread_t writer = start_thread(write_much, &pipe.writer);
  char* buffer = map_private(MIB);
  long total = OK(read(pipe.reader, buffer, 1));
  OK(close(pipe.writer)); /* the write has begun, and is too large to have ended */
  for (long size; (size = OK(read(pipe.reader, buffer, MIB))) > 0;) total += size;
  EXPECT_EQ(total, MIB);
  join_thread(writer);
}

TEST(lowest_is_chosen_among_thousands) {
  enum { COUNT = 5000 };
  const int gaps[] = {100, 1024, 2047, 3500, 4095};
  set_limit(RLIMIT_NOFILE, COUNT + 2);
  while (OK(dup(0)) < COUNT - 1) continue;
  for (int round = 0; round < 2; round++) {
    for (size_t i = sizeof gaps / sizeof *gaps; i-- > 0;) OK(close(gaps[i]));
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++) EXPECT_EQ(dup(0), gaps[i]);
    EXPECT_EQ(dup(0), COUNT + round);
  }
}

static void fork_many_times(void) {
  for (int round = 0; round < 10; round++) IN_CHILD {
    }
}

TEST(last_close_is_prompt_after_many_forks) {
  struct ends pipe = make_pipe(O_NONBLOCK), gate = make_pipe(0);
  fork_many_times();
  CHILD(keeper) {
    fork_many_times();
    OK(close(gate.writer));
    take(gate.reader, 1);
  }
  int copy = OK(dup(pipe.writer));
  EXPECT_EQ(dup2(gate.reader, pipe.writer), pipe.writer);
  OK(close(copy));
  FAILS(read(pipe.reader, &(char){0}, 1), EAGAIN);
  OK(close(gate.writer));
  EXPECT_EXIT(keeper, 0);
  EXPECT_EQ(read(pipe.reader, &(char){0}, 1), 0);
}

TEST(fork_copies_a_part_of_the_table_that_was_empty) {
  enum { HIGH = 2100 };
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * HIGH, 2 * HIGH}));
  OK(close(OK(dup2(0, HIGH))));
  IN_CHILD { FAILS(fcntl(HIGH, F_GETFD), EBADF); }
  OK(dup2(0, HIGH));
  IN_CHILD { OK(close(HIGH)); }
  OK(close(HIGH));
  IN_CHILD {}
  EXPECT_EQ(fcntl(0, F_DUPFD, HIGH), HIGH);
  IN_CHILD { OK(close(HIGH)); }
}

TEST(dup2_over_the_same_file_releases_record_locks) {
  int fd = open_with("file", ""), copy = OK(dup(fd));
  OK(lockf(fd, F_LOCK, 0));
  OK(dup2(fd, copy));
  IN_CHILD { OK(lockf(fd, F_TLOCK, 0)); }
}
