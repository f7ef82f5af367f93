/* The kernel copies and fills runs of different lengths in different ways. */
#include <sys/mman.h>

#include "tests/test.h"

enum { LONGEST = 300, MARGIN = 16, UNTOUCHED = 0x55 };

static char pattern[LONGEST];

static int file_of_pattern(void) {
  for (int index = 0; index < LONGEST; index++) pattern[index] = (char)(0x80 + index % 127);
  int fd = OK(memfd_create("pattern", 0)); /* which has holes on Linux too */
  EXPECT_EQ(write(fd, pattern, LONGEST), LONGEST);
  return fd;
}

static void expect_all(const char* bytes, long size, char value) {
  for (long index = 0; index < size; index++) EXPECT_EQ(bytes[index], value);
}

TEST(read_changes_exactly_its_bytes) {
  int fd = file_of_pattern();
  char buffer[LONGEST + 3 * MARGIN];
  for (long size = 0; size <= LONGEST; size++) {
    char* to = buffer + MARGIN + size % 7;
    memset(buffer, UNTOUCHED, sizeof buffer);
    EXPECT_EQ(pread(fd, to, size, 0), size);
    EXPECT_EQ(memcmp(to, pattern, size), 0);
    expect_all(to - MARGIN, MARGIN, UNTOUCHED);
    expect_all(to + size, MARGIN, UNTOUCHED);
  }
}

TEST(copy_goes_on_after_a_fault) {
  int fd = file_of_pattern();
  char* pages = map_private(2 * PAGE);
  for (long size = 2; size <= LONGEST; size++) {
    char* to = pages + PAGE - size / 2;
    OK(madvise(pages, 2 * PAGE, MADV_DONTNEED));
    EXPECT_EQ(pread(fd, to, size, 0), size);
    EXPECT_EQ(memcmp(to, pattern, size), 0);
  }
}

TEST(copy_stays_clear_of_the_next_page) {
  int fd = file_of_pattern();
  char* end = before_hole(LONGEST) + LONGEST;
  for (long size = 1; size <= LONGEST; size++) {
    EXPECT_EQ(pread(fd, end - size, size, 0), size);
    EXPECT_EQ(pwrite(fd, end - size, size, 0), size);
    EXPECT_EQ(memcmp(end - size, pattern, size), 0);
  }
}

TEST(punching_zeroes_exactly_its_bytes) {
  int fd = file_of_pattern();
  char found[LONGEST];
  for (long size = 1; size < LONGEST - MARGIN; size++) {
    long start = 1 + size % 7, end = start + size;
    OK(pwrite(fd, pattern, LONGEST, 0));
    OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, size));
    OK(pread(fd, found, LONGEST, 0));
    EXPECT_EQ(memcmp(found, pattern, start), 0);
    expect_all(found + start, size, 0);
    EXPECT_EQ(memcmp(found + end, pattern + end, LONGEST - end), 0);
  }
}
