/* Mappings that grow down: the first thread's stack, and those made with MAP_GROWSDOWN. */
#include "tests/test.h"

enum { GUARD_GAP = 256 * PAGE };

/* Gives the page's address. Below it lies this much room. */
static char* map_growing(long room, int protection) {
  char* top = free_range(room + PAGE) + room;
  return OK(mmap(top, PAGE, protection, ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
}

static bool is_mapped(char* page) { return msync(page, PAGE, MS_ASYNC) == 0; }

static char* below_own_frame(long distance) {
  return (char*)(((uintptr_t)__builtin_frame_address(0) - distance) & -PAGE);
}

TEST(mapping_grows_to_the_page_that_is_touched) {
  char* top = map_growing(4 * MIB, READ_WRITE);
  EXPECT(!is_mapped(top - PAGE));
  poke(top - 5 * PAGE, 1);
  EXPECT(is_mapped(top - PAGE) && !is_mapped(top - 6 * PAGE));
  EXPECT_EQ(read(OK(open("/dev/zero", O_RDONLY)), top - 9 * PAGE, 1), 1);
  IN_CHILD { poke(top - 20 * PAGE, 1); }
  EXPECT(!is_mapped(top - 20 * PAGE));
}

TEST(mapping_keeps_away_from_the_one_below) {
  char* top = map_growing(4 * MIB, READ_WRITE);
  char* neighbour = top - 2 * MIB;
  map_at(neighbour, PAGE, PROT_READ);
  EXPECT_EQ(write_fault(neighbour + PAGE + GUARD_GAP), 0);
  EXPECT_EQ(write_fault(neighbour + GUARD_GAP), SIGSEGV);
  OK(mprotect(neighbour, PAGE, PROT_NONE));
  EXPECT_EQ(write_fault(neighbour + PAGE), 0);
}

TEST(mapping_obeys_the_limit) {
  char* top = map_growing(8 * MIB, READ_WRITE);
  set_limit(RLIMIT_STACK, MIB);
  EXPECT_EQ(write_fault(top + PAGE - MIB), 0);
  EXPECT_EQ(write_fault(top - MIB), SIGSEGV);
}

TEST(protection_reaches_the_bottom) {
  char* top = map_growing(4 * MIB, READ_WRITE);
  poke(top - 3 * PAGE, 1);
  OK(mprotect(top - PAGE, PAGE, PROT_READ | PROT_GROWSDOWN));
  EXPECT_EQ(write_fault(top - 3 * PAGE), SIGSEGV);
  EXPECT_EQ(read_fault(top - 9 * PAGE), 0);
  EXPECT_EQ(write_fault(top - 9 * PAGE), SIGSEGV);
  EXPECT_EQ(write_fault(top), 0);
  FAILS(mprotect(top, PAGE, PROT_READ | PROT_GROWSUP), EINVAL);
  FAILS(mprotect(map_private(PAGE), PAGE, PROT_READ | PROT_GROWSDOWN), EINVAL);
  FAILS(mprotect(free_range(PAGE), PAGE, PROT_READ | PROT_GROWSDOWN), ENOMEM);
}

static char* shared_top;

static void descend(int index) {
  for (long page = 1 + index; page < 1000; page += 4) poke(shared_top - page * PAGE, 1);
}

TEST(threads_grow_one_mapping) {
  shared_top = map_growing(16 * MIB, READ_WRITE);
  /* Far from where the threads' own stacks will be. */
  shared_top = OK(mremap(shared_top, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (char*)(64 * GIB)));
  run_threads(4, descend);
  for (long page = 1; page < 1000; page++) EXPECT_EQ(peek(shared_top - page * PAGE), 1);
}

TEST(limit_is_raised_while_running) {
  char* deep = below_own_frame(64 * MIB);
  EXPECT_EQ(write_fault(deep), SIGSEGV);
  set_limit(RLIMIT_STACK, 65 * MIB);
  EXPECT_EQ(write_fault(deep), 0);
}

PROGRAM(reach_down) {
  map_private(PAGE);
  for (long step = 1; step <= 400; step++)
    EXPECT_EQ(write_fault(below_own_frame(step * 100 * MIB)), 0);
}

TEST(limit_of_many_gibibytes) {
  const long limits[] = {40 * GIB, (long)RLIM_INFINITY};
  for (int i = 0; i < COUNT_OF(limits); i++) {
    set_limit(RLIMIT_STACK, limits[i]);
    IN_CHILD { execute(COMMAND("reach_down")); }
  }
}

TEST(counts_as_address_space) {
  set_limit(RLIMIT_AS, atol(contents("/proc/self/statm")) * PAGE + 2 * MIB);
  EXPECT_EQ(write_fault(below_own_frame(MIB)), 0);
  EXPECT_EQ(write_fault(below_own_frame(4 * MIB)), SIGSEGV);
  FAILS(mmap(NULL, 3 * MIB / 2, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
}

static bool is_resident(char* page) {
  unsigned char resident;
  OK(mincore(page, PAGE, &resident));
  return resident & 1;
}

TEST(locking_brings_it_in) {
  char* unused = below_own_frame(16 * PAGE);
  poke(unused - 8 * PAGE, 1);
  OK(madvise(unused - 4 * PAGE, 5 * PAGE, MADV_DONTNEED));
  OK(mlock(unused, PAGE));
  EXPECT(is_resident(unused) && !is_resident(unused - 4 * PAGE));
  OK(mlockall(MCL_CURRENT));
  EXPECT(is_resident(unused - 4 * PAGE));
}

TEST(locked_growth_obeys_the_limit) {
  char* top = map_growing(4 * MIB, READ_WRITE);
  set_limit(RLIMIT_MEMLOCK, 4 * PAGE);
  become(USER);
  OK(mlock(top, PAGE));
  EXPECT_EQ(write_fault(top - 3 * PAGE), 0);
  EXPECT_EQ(write_fault(top - 4 * PAGE), SIGSEGV);
}
