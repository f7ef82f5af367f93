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

enum { OWNERS = 3, BYTES = 400, LONGEST = 12 };
enum { UNLOCKED, READ_LOCKED, WRITE_LOCKED };
static const short lock_types[] = {F_UNLCK, F_RDLCK, F_WRLCK};
static int held[OWNERS][BYTES + 1];

static bool is_excluded(int owner, int type, int start, int length) {
  for (int other = 0; other < OWNERS; other++) {
    for (int byte = start; other != owner && byte < start + length; byte++) {
      if (type + held[other][byte] > WRITE_LOCKED) return true;
    }
  }
  return false;
}

/* Whether the lock is somebody's, and as long as it can be. */
static bool is_whole_lock(const struct flock* found) {
  int start = (int)found->l_start, end = start + (int)found->l_len;
  for (int owner = 0; owner < OWNERS; owner++) {
    int type = held[owner][start], last = start;
    while (last < end && held[owner][last] == type) last++;
    if (lock_types[type] == found->l_type && last == end && held[owner][end] != type &&
        (start == 0 || held[owner][start - 1] != type)) {
      return true;
    }
  }
  return false;
}

/* Each call keeps its owner's last range, except for one in `repeats`. */
static void follow_model(int repeats) {
  int fds[OWNERS], starts[OWNERS] = {0}, lengths[OWNERS] = {0};
  for (int owner = 0; owner < OWNERS; owner++) fds[owner] = open_with("file", "");
  unsigned seed = 1;
  for (int call = 0; call < 5000; call++) {
    int owner = rand_r(&seed) % OWNERS, type = rand_r(&seed) % COUNT_OF(lock_types);
    if (!lengths[owner] || rand_r(&seed) % repeats == 0) {
      if (repeats > 1 && lengths[owner] && rand_r(&seed) % 16) {
        OK(lock(fds[owner], F_OFD_SETLK, F_UNLCK, starts[owner], lengths[owner]));
        memset(&held[owner][starts[owner]], UNLOCKED, lengths[owner] * sizeof(int));
      }
      starts[owner] = rand_r(&seed) % (BYTES - LONGEST);
      lengths[owner] = 1 + rand_r(&seed) % LONGEST;
    }
    int start = starts[owner], length = lengths[owner];
    bool blocked = is_excluded(owner, type, start, length);
    EXPECT_EQ(MAY_FAIL(lock(fds[owner], F_OFD_SETLK, lock_types[type], start, length), EAGAIN),
              !blocked);
    for (int byte = start; !blocked && byte < start + length; byte++) held[owner][byte] = type;

    start = rand_r(&seed) % BYTES, length = 1 + rand_r(&seed) % (BYTES - start);
    struct flock found = {.l_type = F_RDLCK, .l_start = start, .l_len = length};
    OK(fcntl(fds[owner], F_OFD_GETLK, &found));
    EXPECT_EQ(found.l_type != F_UNLCK, is_excluded(owner, READ_LOCKED, start, length));
    EXPECT(found.l_type == F_UNLCK || is_whole_lock(&found));
  }
}

TEST(random_ranges_follow_a_model) { follow_model(1); }
TEST(repeated_ranges_follow_a_model) { follow_model(3); }

TEST(a_lock_taken_again_wakes_its_waiter) {
  int fd = open_with("file", "");
  for (int start = 0; start < 30; start += 10) {
    OK(lock(fd, F_SETLK, F_WRLCK, start, 1));
    OK(lock(fd, F_SETLK, F_UNLCK, start, 1));
  }
  OK(lock(fd, F_SETLK, F_WRLCK, 40, 1));
  IN_CHILD { OK(lock(fd, F_SETLK, F_WRLCK, 41, 0)); }
  CHILD(waiter) { OK(lock(fd, F_SETLKW, F_RDLCK, 0, 0)); }
  await_state(waiter, 'S');
  OK(lock(fd, F_SETLK, F_UNLCK, 40, 1));
  EXPECT_EXIT(waiter, 0);
}

/* Each process keeps mostly to its own part of the file. */
TEST(wandering_writers_exclude_each_other) {
  enum { WRITERS = 4, PART = 16, TURNS = 400 };
  int fd = open_with("file", "");
  atomic_int* inside = (atomic_int*)map_shared(PAGE);
  pid_t writers[WRITERS];
  for (unsigned index = 0; index < WRITERS; index++) {
    if ((writers[index] = OK(fork()))) continue;
    for (unsigned turn = 0, seed = index; turn < TURNS; turn++) {
      int part = turn % 8 ? (int)index : rand_r(&seed) % WRITERS;
      int start = part * PART + rand_r(&seed) % PART, end = start + 1 + rand_r(&seed) % 4;
      OK(lock(fd, F_SETLKW, F_WRLCK, start, end - start));
      for (int byte = start; byte < end; byte++) EXPECT_EQ(inside[byte]++, 0);
      if (turn % 64 == 0) OK(sched_yield());
      for (int byte = start; byte < end; byte++) inside[byte]--;
      OK(lock(fd, F_SETLK, F_UNLCK, start, end - start));
    }
    _exit(0);
  }
  for (int index = 0; index < WRITERS; index++) EXPECT_EXIT(writers[index], 0);
}
