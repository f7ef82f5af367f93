/* Advisory locks. */
#include <sys/file.h>

#include "tests/test.h"

static int lock(int fd, int command, short type, off_t start, off_t length) {
  return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

TEST(flock_belongs_to_the_open_file) {
  int first = open_with("file", "");
  int second = OK(open("file", O_RDONLY));
  OK(flock(first, LOCK_SH));
  OK(flock(second, LOCK_SH));
  OK(flock(second, LOCK_UN));
  OK(flock(first, LOCK_EX));
  int copy = OK(dup(first));
  OK(close(first));
  FAILS(flock(second, LOCK_SH | LOCK_NB), EAGAIN);
  OK(close(copy));
  OK(flock(second, LOCK_EX | LOCK_NB));
  FAILS(flock(second, 0), EINVAL);
}

TEST(flock_waits) {
  int fd = open_with("file", "");
  OK(flock(fd, LOCK_EX));
  CHILD(waiter) { OK(flock(OK(open("file", O_RDONLY)), LOCK_EX)); }
  await_state(waiter, 'S');
  OK(flock(fd, LOCK_UN));
  EXPECT_EXIT(waiter, 0);
}

TEST(ranges) {
  int fd = open_with("file", "");
  OK(lock(fd, F_SETLK, F_WRLCK, 10, 30));
  OK(lock(fd, F_SETLK, F_UNLCK, 20, 10));
  OK(lock(fd, F_SETLK, F_RDLCK, 100, 0));
  IN_CHILD {
    FAILS(lock(fd, F_SETLK, F_RDLCK, 19, 1), EAGAIN);
    OK(lock(fd, F_SETLK, F_WRLCK, 20, 10));
    OK(lock(fd, F_SETLK, F_RDLCK, GIB, 1));
    FAILS(lock(fd, F_SETLK, F_WRLCK, GIB, 1), EAGAIN);
    struct flock query = {.l_type = F_RDLCK, .l_start = 25, .l_len = 10};
    OK(fcntl(fd, F_GETLK, &query));
    EXPECT_EQ(query.l_type, F_WRLCK);
    EXPECT_EQ(query.l_start, 30);
    EXPECT_EQ(query.l_len, 10);
    EXPECT_EQ(query.l_pid, getppid());
  }
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0)); /* the child's locks ended with it */
  FAILS(lock(OK(open("file", O_RDONLY)), F_SETLK, F_WRLCK, 0, 0), EBADF);
  FAILS(lock(fd, F_SETLK, F_WRLCK, -1, 1), EINVAL);
}

TEST(any_close_releases_ranges) {
  int fd = open_with("file", "");
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
  CHILD(waiter) { OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1)); }
  await_state(waiter, 'S');
  OK(close(OK(open("file", O_RDONLY))));
  EXPECT_EXIT(waiter, 0);
}

TEST(deadlock_is_refused) {
  int fd = open_with("file", "");
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 1));
  CHILD(other) {
    OK(lock(fd, F_SETLK, F_WRLCK, 1, 1));
    OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1));
  }
  await_state(other, 'S');
  FAILS(lock(fd, F_SETLKW, F_WRLCK, 1, 1), EDEADLK);
  OK(lock(fd, F_SETLK, F_UNLCK, 0, 0));
  check_end(PLACE("other"), other, 0);
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
}

TEST(open_file_range_lasts_until_the_last_close) {
  int first = open_with("file", "");
  int second = OK(open("file", O_RDWR));
  IN_CHILD {}
  OK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 1));
  OK(close(OK(dup(first))));
  FAILS(lock(second, F_OFD_SETLK, F_RDLCK, 0, 1), EAGAIN);
  OK(close(first));
  OK(lock(second, F_OFD_SETLK, F_RDLCK, 0, 1));
}

/* A process that has been woken, and has yet to run, no longer waits for the one that woke it. */
TEST(taking_turns_is_no_deadlock) {
  int fd = open_with("file", "");
  for (int round = 0; round < 20; round++) {
    OK(lockf(fd, F_LOCK, 1));
    CHILD(other) {
      OK(lseek(fd = OK(open("file", O_RDWR)), 1, SEEK_SET));
      OK(lockf(fd, F_LOCK, 1));
      OK(lockf(fd, F_LOCK, -1));
    }
    await_state(other, 'S');
    OK(lockf(fd, F_ULOCK, 1));
    OK(fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1}));
    OK(lockf(fd, F_ULOCK, 0));
    EXPECT_EXIT(other, 0);
  }
}
