/* A transfer to or from a file that meets a bad address reports just what it did. */
#include <sys/uio.h>

#include "tests/test.h"

enum { GOOD = 64 };

static char* good_bytes(void) { return memset(before_hole(GOOD), 'n', GOOD); }

static void expect_file(int fd, long size, long offset) {
  static char seen[2 * PAGE];
  EXPECT_EQ(FSTAT(fd).st_size, size);
  EXPECT_EQ(pread(fd, seen, sizeof seen, 0), size);
  EXPECT_FILLED(seen + offset, GOOD, 'n');
  EXPECT_FILLED(seen + offset + GOOD, size - offset - GOOD, 'o');
}

TEST(overwrite) {
  int fd = open_with("file", repeated('o', 300));
  struct iovec pieces[] = {{good_bytes(), GOOD}, {free_range(PAGE), GOOD}};
  EXPECT_EQ(writev(fd, pieces, 2), GOOD);
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), GOOD);
  expect_file(fd, 300, 0);
  EXPECT_EQ(pwrite(fd, good_bytes(), 200, 100), GOOD);
  expect_file(fd, 300, 100);
  FAILS(pwritev(fd, pieces + 1, 1, 200), EFAULT);
  expect_file(fd, 300, 100);
}

TEST(extension) {
  int fd = open_with("file", "");
  EXPECT_EQ(write(fd, good_bytes(), PAGE), GOOD);
  expect_file(fd, GOOD, 0);
  OK(fcntl(fd, F_SETFL, O_APPEND));
  EXPECT_EQ(write(fd, good_bytes(), 2 * PAGE), GOOD);
  expect_file(fd, 2L * GOOD, GOOD);

  char rest[PAGE - 2L * GOOD];
  OK(ftruncate(fd, PAGE));
  EXPECT_EQ(pread(fd, rest, sizeof rest, 2L * GOOD), sizeof rest);
  EXPECT_FILLED(rest, sizeof rest, 0);
}

TEST(read) {
  int fd = open_with("file", repeated('o', 300));
  char* buffer = good_bytes();
  EXPECT_EQ(read(fd, buffer, 300), GOOD);
  EXPECT_FILLED(buffer, GOOD, 'o');
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), GOOD);
  FAILS(read(fd, buffer + GOOD, 10), EFAULT);
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), GOOD);
}
