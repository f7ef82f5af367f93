/* Advisory locks. */
#include <sched.h>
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

/* Either of the two may be refused. */
TEST(deadlock_behind_another_lock_is_refused) {
  int fd = open_with("file", "");
  CHILD(bystander) {
    OK(lock(fd, F_SETLK, F_RDLCK, 0, 1));
    sleep_for_ever();
  }
  await_state(bystander, 'S');
  atomic_int* counts = (atomic_int*)map_shared(PAGE);
  pid_t upgraders[2];
  for (int i = 0; i < 2; i++) {
    if ((upgraders[i] = OK(fork()))) continue;
    OK(lock(fd, F_SETLK, F_RDLCK, 0, 1));
    counts[0]++;
    await_count(&counts[0], 2);
    counts[1] += !MAY_FAIL(lock(fd, F_SETLKW, F_WRLCK, 0, 1), EDEADLK);
    _exit(0);
  }
  await_count(&counts[0], 2);
  sleep_for(10 * MILLISECOND);
  kill_and_reap(bystander);
  for (int i = 0; i < 2; i++) EXPECT_EXIT(upgraders[i], 0);
  EXPECT_EQ(counts[1], 1);
}

TEST(an_upgrade_passes_those_whom_it_blocks) {
  int fd = open_with("file", ""), other = OK(open("file", O_RDWR));
  OK(lock(fd, F_SETLK, F_RDLCK, 0, 1));
  OK(lock(other, F_OFD_SETLK, F_RDLCK, 0, 1));
  CHILD(first) { OK(lock(fd, F_SETLKW, F_WRLCK, 0, 1)); }
  await_state(first, 'S');
  CHILD(upgrader) { OK(lock(other, F_OFD_SETLKW, F_WRLCK, 0, 1)); }
  await_state(upgrader, 'S');
  OK(lock(fd, F_SETLK, F_UNLCK, 0, 1));
  EXPECT_EXIT(upgrader, 0);
  OK(lock(other, F_OFD_SETLK, F_UNLCK, 0, 1));
  EXPECT_EXIT(first, 0);
}

TEST(ranges_belong_to_the_table_of_descriptors) {
  int fd = open_with("file", "");
  pid_t sharer = OK(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
  if (is_child(sharer)) _exit(lock(fd, F_SETLK, F_WRLCK, 0, 0));
  EXPECT_EXIT(sharer, 0);
  IN_CHILD { FAILS(lock(fd, F_SETLK, F_RDLCK, 0, 0), EAGAIN); }
  OK(lock(fd, F_SETLK, F_UNLCK, 0, 0));
  IN_CHILD { OK(lock(fd, F_SETLK, F_RDLCK, 0, 0)); }
}

TEST(exit_releases_ranges_through_a_high_descriptor) {
  enum { HIGH = 3000 };
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){HIGH + 1, HIGH + 1}));
  int fd = open_with("file", "");
  IN_CHILD {
    OK(dup2(fd, HIGH));
    OK(close(fd));
    OK(lock(HIGH, F_SETLK, F_WRLCK, 0, 0));
  }
  OK(lock(fd, F_SETLK, F_WRLCK, 0, 0));
}

TEST(random_ranges_follow_a_model) {
  enum { OWNERS = 3, BYTES = 400, LONGEST = 12, CALLS = 5000 };
  static const short types[] = {F_UNLCK, F_RDLCK, F_WRLCK};
  static int held[OWNERS][BYTES]; /* indices into the types */
  int fds[OWNERS];
  for (int owner = 0; owner < OWNERS; owner++) fds[owner] = open_with("file", "");
  unsigned seed = 1;
  for (int call = 0; call < CALLS; call++) {
    int owner = rand_r(&seed) % OWNERS, type = rand_r(&seed) % COUNT_OF(types);
    int start = rand_r(&seed) % (BYTES - LONGEST), length = 1 + rand_r(&seed) % LONGEST;
    bool is_blocked = false;
    for (int other = 0; other < OWNERS; other++) {
      for (int byte = start; other != owner && byte < start + length; byte++)
        is_blocked |= type + held[other][byte] > 2;
    }
    EXPECT_EQ(MAY_FAIL(lock(fds[owner], F_OFD_SETLK, types[type], start, length), EAGAIN),
              !is_blocked);
    for (int byte = start; !is_blocked && byte < start + length; byte++) held[owner][byte] = type;
  }
}
