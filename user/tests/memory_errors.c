/* What the calls on memory leave behind when they meet a hole, or an area that does not suit them.
 */
#include <sys/uio.h>

#include "tests/test.h"

static bool is_locked(char* page) { return msync(page, PAGE, MS_INVALIDATE) < 0 && errno == EBUSY; }

static void expect_no_growth(char* start, long size) {
  FAILS(mremap(start, size, size + PAGE, 0), EFAULT);
  FAILS(mremap(start, size, size + PAGE, MREMAP_MAYMOVE), EFAULT);
}

/* Each growth that succeeds lets a kernel remember that the range was whole. */
TEST(mremap_sees_every_change_in_the_middle) {
  long size = 48 * MIB;
  char* start = free_range(2 * size);
  map_at(start, size, READ_WRITE);
  OK(madvise(start, size, MADV_NOHUGEPAGE));
  for (int round = 0; round < 60; round++, size += PAGE) {
    char* page = start + (1 + rand_r(&test_seed) % (size / PAGE - 1)) * PAGE;
    poke(page, 1);
    EXPECT_EQ(mremap(start, size, size + PAGE, 0), start);
    OK(munmap(start + size, PAGE));
    switch (round % 3) {
      case 0: OK(munmap(page, PAGE)); break;
      case 1: OK(mprotect(page, PAGE, PROT_READ)); break;
      default: OK(madvise(page, PAGE, MADV_DONTFORK));
    }
    expect_no_growth(start, size);
    map_at(start, size + PAGE, READ_WRITE);
    OK(madvise(start, size + PAGE, MADV_NOHUGEPAGE));
  }
}

TEST(locking_stops_at_a_hole) {
  char* pages = map_private(3 * PAGE);
  OK(munmap(pages + PAGE, PAGE));
  FAILS(mlock(pages, 3 * PAGE), ENOMEM);
  EXPECT(is_locked(pages) && !is_locked(pages + 2 * PAGE));
  OK(mlock(pages + 2 * PAGE, PAGE));
  FAILS(munlock(pages, 3 * PAGE), ENOMEM);
  EXPECT(!is_locked(pages) && is_locked(pages + 2 * PAGE));
}

TEST(locking_what_cannot_be_brought_in) {
  FAILS(mlock(OK(mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0)), PAGE), ENOMEM);
  FAILS(mlock(map_file(open_with("short", "x"), 2 * PAGE, MAP_SHARED), 2 * PAGE), ENOMEM);
}

TEST(advice_stops_at_a_locked_page) {
  char* pages = memset(map_private(3 * PAGE), 1, 3 * PAGE);
  OK(mlock(pages + PAGE, PAGE));
  FAILS(madvise(pages, 3 * PAGE, MADV_PAGEOUT), EINVAL);
  FAILS(madvise(pages, 3 * PAGE, MADV_DONTNEED), EINVAL);
  EXPECT_FILLED(pages, PAGE, 0);
  EXPECT_FILLED(pages + PAGE, 2 * PAGE, 1);
}

TEST(range_that_leaves_user_memory) {
  char* page = free_range(2 * PAGE);
  map_at(page, PAGE, READ_WRITE);
  FAILS(mprotect(page, 1L << 60, PROT_READ), ENOMEM);
  EXPECT_EQ(write_fault(page), SIGSEGV);
  OK(madvise(KERNEL_ADDRESS, 0, MADV_NORMAL));
  FAILS(madvise(KERNEL_ADDRESS, PAGE, -1), EINVAL);
}

TEST(mincore_reports_what_precedes_a_hole) {
  char* pages = memset(map_private(3 * PAGE), 1, 3 * PAGE);
  OK(munmap(pages + PAGE, PAGE));
  unsigned char resident[3] = {9, 9, 9};
  FAILS(mincore(pages, 3 * PAGE, resident), ENOMEM);
  EXPECT(resident[0] == 1 && resident[1] == 9 && resident[2] == 9);
}

TEST(heap_stays_a_page_from_the_next_mapping) {
  char* end = (char*)((syscall(SYS_brk, 0) + PAGE - 1) & -PAGE);
  map_at(end + 4 * PAGE, PAGE, PROT_READ);
  EXPECT_NE(syscall(SYS_brk, end + 4 * PAGE), end + 4 * PAGE);
  EXPECT_EQ(syscall(SYS_brk, end + 3 * PAGE), end + 3 * PAGE);
}

TEST(transfer_between_processes_counts_what_it_moves) {
  char other[100] = {0};
  struct iovec local = {memset(before_hole(10), 'x', 10), 100};
  struct iovec remote[2] = {{other, 50}, {other, -1}};
  FAILS(process_vm_writev(getpid(), &local, 1, remote, 2, 0), EINVAL);
  EXPECT_FILLED(other, 100, 0);
  EXPECT_EQ(process_vm_writev(getpid(), &local, 1, remote, 1, 0), 10);
  EXPECT_EQ(strlen(other), 10);
  EXPECT_EQ(process_vm_readv(getpid(), &local, 1, remote, 1, 0), 10);
}

TEST(hint_within_32_bits) {
  char* hint = (char*)GIB + 16 * MIB;
  EXPECT_EQ(mmap(hint, PAGE, PROT_READ, ANONYMOUS | MAP_32BIT, -1, 0), hint);
}
