/* Which pages are in memory: mincore, mlock, and the advice that populates or removes. */
#include "tests/test.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

static int resident(char* memory, int pages) {
  unsigned char vector[pages];
  OK(mincore(memory, pages * PAGE, vector));
  int count = 0;
  for (int page = 0; page < pages; page++) count += vector[page] & 1;
  return count;
}

TEST(mincore_follows_touching_and_discarding) {
  char* memory = map_private(3 * PAGE);
  EXPECT_EQ(resident(memory, 3), 0);
  poke(memory + PAGE, 1);
  EXPECT_EQ(resident(memory + PAGE, 1), 1);
  EXPECT_EQ(resident(memory, 3), 1);
  OK(madvise(memory, 3 * PAGE, MADV_DONTNEED));
  EXPECT_EQ(resident(memory, 3), 0);
}

TEST(mincore_sees_a_files_holes) {
  int fd = open_with("file", "a");
  OK(ftruncate(fd, 2 * PAGE));
  EXPECT_EQ(resident(map_file(fd, 2 * PAGE, MAP_SHARED), 2), 1);
}

TEST(mincore_errors) {
  unsigned char vector[2];
  char* page = before_hole(PAGE);
  FAILS(mincore(page + 1, PAGE, vector), EINVAL);
  FAILS(mincore(free_range(PAGE), PAGE, vector), ENOMEM);
  FAILS(mincore(page, PAGE, (void*)KERNEL_ADDRESS), EFAULT);
}

TEST(populating) {
  enum { PAGES = 700 };
  char* memory = OK(mmap(NULL, PAGES * PAGE, READ_WRITE, ANONYMOUS | MAP_POPULATE, -1, 0));
  EXPECT_EQ(resident(memory, PAGES), PAGES);
  memory = map_private(PAGES * PAGE);
  OK(madvise(memory, PAGES * PAGE, MADV_POPULATE_WRITE));
  EXPECT_EQ(resident(memory, PAGES), PAGES);

  OK(mprotect(memory, PAGE, PROT_READ));
  FAILS(madvise(memory, PAGE, MADV_POPULATE_WRITE), EINVAL);
  FAILS(madvise(free_range(PAGE), PAGE, MADV_POPULATE_READ), ENOMEM);
  char* beyond = map_file(open_with("file", ""), PAGE, MAP_SHARED);
  FAILS(madvise(beyond, PAGE, MADV_POPULATE_READ), EFAULT);
}

TEST(locked_pages_stay) {
  char* memory = map_private(2 * PAGE);
  OK(mlock(memory + 1, PAGE));
  EXPECT_EQ(resident(memory, 2), 2);
  FAILS(madvise(memory, PAGE, MADV_DONTNEED), EINVAL);
  FAILS(msync(memory, PAGE, MS_INVALIDATE), EBUSY);
  IN_CHILD { OK(madvise(memory, PAGE, MADV_DONTNEED)); }
  OK(munlock(memory, PAGE));
  OK(madvise(memory, PAGE, MADV_DONTNEED));
  FAILS(mlock(free_range(PAGE), PAGE), ENOMEM);
}

TEST(locking_everything) {
  char* before = map_private(PAGE);
  FAILS(mlockall(0), EINVAL);
  OK(mlockall(MCL_CURRENT | MCL_FUTURE));
  EXPECT_EQ(resident(before, 1), 1);
  EXPECT_EQ(resident(map_private(PAGE), 1), 1);
  OK(munlockall());
  EXPECT_EQ(resident(map_private(PAGE), 1), 0);
  OK(madvise(before, PAGE, MADV_DONTNEED));
}

TEST(locking_has_a_limit) {
  char* memory = map_private(3 * PAGE);
  set_limit(RLIMIT_MEMLOCK, 2 * PAGE);
  become(USER);
  OK(mlock(memory, 2 * PAGE));
  OK(mlock(memory, PAGE));
  FAILS(mlock(memory + 2 * PAGE, PAGE), ENOMEM);
  FAILS(mmap(NULL, PAGE, PROT_READ, ANONYMOUS | MAP_LOCKED, -1, 0), EAGAIN);
  set_limit(RLIMIT_MEMLOCK, 0);
  FAILS(mlock(memory, PAGE), EPERM);
}

TEST(removing_punches_a_hole) {
  char* memory = memset(map_shared(3 * PAGE), 1, 3 * PAGE);
  IN_CHILD { OK(madvise(memory + PAGE, PAGE, MADV_REMOVE)); }
  EXPECT_FILLED(memory, PAGE, 1);
  EXPECT_FILLED(memory + PAGE, PAGE, 0);
  EXPECT_FILLED(memory + 2 * PAGE, PAGE, 1);
  FAILS(madvise(map_private(PAGE), PAGE, MADV_REMOVE), EINVAL);
}
