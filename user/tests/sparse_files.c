/* Files with holes of every size. */
#include <sys/sysinfo.h>

#include "tests/test.h"

static int open_on_tmpfs(void) { return OK(syscall(SYS_memfd_create, "sparse", 0)); }

static long free_bytes(void) {
  struct sysinfo info;
  OK(sysinfo(&info));
  return (long)(info.freeram * info.mem_unit);
}

/* Memory may take a moment to come back. */
static void await_free_bytes(long wanted) {
  for (int tries = 0; free_bytes() < wanted && tries < 1000; tries++) sleep_for(10 * MILLISECOND);
  EXPECT_GE(free_bytes(), wanted);
}

TEST(gaps_of_every_size) {
  for (long size = PAGE + 1; size < 1L << 46; size = size * 7 + 5) {
    int fd = open_on_tmpfs();
    char byte = 1;
    OK(ftruncate(fd, size));
    for (long offset = size - 1; offset > 0; offset /= 5) {
      EXPECT_EQ(pread(fd, &byte, 1, offset), 1);
      EXPECT_EQ(byte, 0);
    }
    EXPECT_EQ(pread(fd, &byte, 1, size), 0);
    EXPECT_EQ(pwrite(fd, "x", 1, size / 2), 1);
    EXPECT_EQ(lseek(fd, 0, SEEK_DATA), size / 2 / PAGE * PAGE);
    OK(ftruncate(fd, size / 3));
    EXPECT_EQ(pread(fd, &byte, 1, size / 2), 0);
    EXPECT_EQ(pread(fd, &byte, 1, size / 3 - 1), 1);
    OK(close(fd));
  }
}

enum { STRIDE = 256 << 10, STEPS = 4000, MOST_KEPT = 8 << 20 };

/* A log that keeps one live page stays small, whether the holes are wide or just its pages. */
TEST(punching_frees_the_index) {
  int fd = open_on_tmpfs();
  long before = free_bytes();
  for (long step = 0; step < 2L * STEPS; step++) {
    EXPECT_EQ(pwrite(fd, "x", 1, (step + 1) * STRIDE), 1);
    OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, step * STRIDE,
                 step < STEPS ? STRIDE : PAGE));
  }
  EXPECT_EQ(FSTAT(fd).st_blocks, PAGE / 512);
  await_free_bytes(before - MOST_KEPT);
}

TEST(truncating_in_steps_frees_the_index) {
  int fd = open_on_tmpfs();
  long before = free_bytes();
  for (long step = 0; step < STEPS; step++) EXPECT_EQ(pwrite(fd, "x", 1, step * STRIDE), 1);
  for (long size = (long)STEPS * STRIDE; size > 0; size -= STRIDE / 2) OK(ftruncate(fd, size));
  await_free_bytes(before - MOST_KEPT);
}
