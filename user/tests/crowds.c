/* Many processes wait for one thing. Only some need be woken, but none may be forgotten. */
#include <sys/file.h>

#include "tests/test.h"

enum { CROWD = 8 };

static pid_t crowd[CROWD];

/* Each member is asleep before the next starts. */
static void gather(void (*wait_on)(int fd, int member), int fd) {
  for (int member = 0; member < CROWD; member++) {
    CHILD(child) { wait_on(fd, member); }
    await_state(crowd[member] = child, 'S');
  }
}

static void expect_all_to_finish(int first) {
  for (int member = first; member < CROWD; member++) EXPECT_EXIT(crowd[member], 0);
}

static void read_a_byte(int fd, int member) {
  (void)member;
  EXPECT_TEXT(take(fd, 1), "x");
}

TEST(one_write_serves_all_readers) {
  struct ends pipe = make_pipe(0);
  gather(read_a_byte, pipe.reader);
  PUT(pipe.writer, repeated('x', CROWD));
  expect_all_to_finish(0);
}

static void copy_or_read_a_byte(int fd, int member) {
  if (member % 2) return read_a_byte(fd, member);
  EXPECT_EQ(tee(fd, make_pipe(0).writer, 1, 0), 1);
}

TEST(readers_that_take_nothing_hold_up_nobody) {
  struct ends pipe = make_pipe(0);
  gather(copy_or_read_a_byte, pipe.reader);
  PUT(pipe.writer, repeated('x', CROWD));
  expect_all_to_finish(0);
}

static void write_a_page(int fd, int member) {
  static const char page[PAGE];
  (void)member;
  EXPECT_EQ(write(fd, page, sizeof page), sizeof page);
}

TEST(one_read_serves_all_writers) {
  static char pages[CROWD * PAGE];
  struct ends pipe = make_pipe(0);
  fill(pipe.writer);
  OK(fcntl(pipe.writer, F_SETFL, 0));
  gather(write_a_page, pipe.writer);
  EXPECT_EQ(read(pipe.reader, pages, sizeof pages), sizeof pages);
  expect_all_to_finish(0);
}

static atomic_int* sharers;

static void share_with_all(int fd, int member) {
  (void)fd, (void)member;
  OK(flock(OK(open("file", O_RDONLY)), LOCK_SH));
  ++*sharers;
  await_count(sharers, CROWD);
}

TEST(a_downgrade_admits_all_sharers) {
  int fd = open_with("file", "");
  sharers = (atomic_int*)map_shared(PAGE);
  OK(flock(fd, LOCK_EX));
  gather(share_with_all, fd);
  OK(flock(fd, LOCK_SH));
  expect_all_to_finish(0);
}

static void lock_some_bytes(int fd, int member) { OK(lockf(fd, F_LOCK, 1 + member % 2)); }

TEST(a_killed_waiter_passes_on_its_turn) {
  int fd = open_with("file", "");
  OK(lockf(fd, F_LOCK, 0));
  gather(lock_some_bytes, fd);
  OK(kill(crowd[0], SIGKILL));
  OK(lockf(fd, F_ULOCK, 0));
  EXPECT_KILLED(crowd[0], SIGKILL);
  expect_all_to_finish(1);
}
