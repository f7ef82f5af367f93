/* Overcommitment, and the limits on data and on locked memory. */
#include <sys/shm.h>
#include <sys/sysinfo.h>

#include "tests/test.h"

#define OVERCOMMIT "/proc/sys/vm/overcommit_memory"

static long twice_the_machine(void) {
  struct sysinfo machine;
  OK(sysinfo(&machine));
  return 2L * machine.totalram * machine.mem_unit & -PAGE;
}

static bool is_resident(char* page) {
  unsigned char resident;
  OK(mincore(page, PAGE, &resident));
  return resident & 1;
}

static char* move_break(long distance) {
  char* old = (char*)syscall(SYS_brk, 0);
  return (char*)syscall(SYS_brk, old + distance) == old + distance ? old : NULL;
}

TEST(one_request_for_more_than_there_is) {
  long size = twice_the_machine();
  EXPECT_TEXT(contents(OVERCOMMIT), "0\n");
  FAILS(mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(mremap(map_private(PAGE), PAGE, size, MREMAP_MAYMOVE), ENOMEM);
  FAILS(mprotect(OK(mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0)), size, READ_WRITE), ENOMEM);

  char* unreserved = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0));
  OK(mprotect(unreserved, size, READ_WRITE));
  OK(mremap(unreserved, size, 2 * size, MREMAP_MAYMOVE));
}

TEST(always_overcommit) {
  int setting = OK(open(OVERCOMMIT, O_WRONLY));
  FAILS(write(setting, "3", 1), EINVAL);
  PUT(setting, "1");
  void* huge = mmap(NULL, twice_the_machine(), READ_WRITE, ANONYMOUS, -1, 0);
  OK(pwrite(setting, "0", 1, 0));
  EXPECT(huge != MAP_FAILED);
}

TEST(data_limit_stops_mprotect) {
  char* reserved = OK(mmap(NULL, 64 * MIB, PROT_NONE, ANONYMOUS, -1, 0));
  char* shared = OK(mmap(NULL, 64 * MIB, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  set_limit(RLIMIT_DATA, 32 * MIB);
  FAILS(mprotect(reserved, 64 * MIB, READ_WRITE), ENOMEM);
  EXPECT_EQ(write_fault(reserved), SIGSEGV);
  OK(mprotect(reserved, 20 * MIB, READ_WRITE));
  OK(mprotect(reserved, 21 * MIB, READ_WRITE));
  FAILS(mprotect(reserved, 41 * MIB, READ_WRITE), ENOMEM);
  OK(mprotect(reserved, 64 * MIB, PROT_READ));
  OK(mprotect(shared, 64 * MIB, READ_WRITE));
}

TEST(data_limit_of_zero_stops_only_brk) {
  set_limit(RLIMIT_DATA, 0);
  map_private(MIB);
  EXPECT(!move_break(MIB));
}

PROGRAM(start_and_end) {}

TEST(program_too_large_for_the_limit_dies) {
  DIES_OF(SIGSEGV) {
    set_limit(RLIMIT_AS, 16 * PAGE);
    execute(COMMAND("start_and_end"));
  }
}

TEST(segment_counts_as_address_space) {
  int segment = OK(shmget(IPC_PRIVATE, 8 * MIB, 0600));
  OK(shmat(segment, NULL, 0));
  OK(shmctl(segment, IPC_RMID, NULL));
  set_limit(RLIMIT_AS, atol(contents("/proc/self/statm")) * PAGE + 4 * MIB);
  FAILS(shmat(segment, NULL, 0), ENOMEM);
}

TEST(locked_mapping_grows_within_the_limit) {
  set_limit(RLIMIT_MEMLOCK, 8 * PAGE);
  become(USER);
  char* locked = OK(mmap(NULL, PAGE, READ_WRITE, ANONYMOUS | MAP_LOCKED, -1, 0));
  FAILS(mremap(locked, PAGE, 9 * PAGE, MREMAP_MAYMOVE), EAGAIN);
  locked = OK(mremap(locked, PAGE, 8 * PAGE, MREMAP_MAYMOVE));
  EXPECT(is_resident(locked + 7 * PAGE));
  OK(mlock(locked, 8 * PAGE));
}

TEST(future_locking_covers_the_heap) {
  set_limit(RLIMIT_MEMLOCK, 8 * PAGE);
  become(USER);
  OK(mlockall(MCL_FUTURE));
  EXPECT(!move_break(10 * PAGE));
  char* added = move_break(4 * PAGE);
  EXPECT(added && is_resident((char*)((uintptr_t)(added + 2 * PAGE) & -PAGE)));
}
