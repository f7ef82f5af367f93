/* Anonymous memory: mmap, munmap, mprotect, madvise, brk and the stack. */
#include "tests/test.h"

TEST(starts_as_zeros) {
  char* memory = map_private(MIB);
  EXPECT_FILLED(memory, MIB, 0);
  memset(memory, 1, MIB);
  OK(munmap(memory, MIB));
  EXPECT_EQ(read_fault(memory), SIGSEGV);
  EXPECT_FILLED(map_private(MIB), MIB, 0);
}

TEST(length_rounds_up) {
  char* range = free_range(2 * PAGE);
  map_at(range, 1, READ_WRITE);
  EXPECT_EQ(write_fault(range + PAGE - 1), 0);
  EXPECT_EQ(read_fault(range + PAGE), SIGSEGV);
}

TEST(errors) {
  char* page = map_private(PAGE);
  FAILS(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0), EINVAL);
  FAILS(mmap(NULL, 1L << 50, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(syscall(SYS_mmap, NULL, -1L, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
  FAILS(mmap(page + 1, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
  FAILS(mmap(KERNEL_ADDRESS, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), ENOMEM);
  FAILS(munmap(page + 1, PAGE), EINVAL);
  FAILS(munmap(page, 0), EINVAL);
  FAILS(munmap(page, -PAGE), EINVAL);
  FAILS(munmap(KERNEL_ADDRESS, PAGE), EINVAL);
  FAILS(syscall(SYS_mprotect, page + 1, PAGE, PROT_READ), EINVAL);
  FAILS(mprotect(page, PAGE, 0x1000), EINVAL);
  FAILS(mprotect(free_range(PAGE), PAGE, PROT_READ), ENOMEM);
  FAILS(madvise(page, PAGE, 999), EINVAL);
  FAILS(madvise(free_range(PAGE), PAGE, MADV_DONTNEED), ENOMEM);
  FAILS(msync(free_range(PAGE), PAGE, MS_SYNC), ENOMEM);
  OK(munmap(free_range(PAGE), PAGE));
  EXPECT_EQ(write_fault(page), 0);
}

TEST(hint_is_taken_if_free) {
  char* range = free_range(3 * PAGE) + PAGE;
  EXPECT_EQ(mmap(range, PAGE, PROT_READ, ANONYMOUS, -1, 0), range);
  EXPECT_NE(OK(mmap(range, PAGE, PROT_READ, ANONYMOUS, -1, 0)), range);
  FAILS(mmap(range - PAGE, 2 * PAGE, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
  EXPECT_EQ(read_fault(range - PAGE), SIGSEGV);
}

TEST(fixed_replaces) {
  char* memory = memset(map_private(3 * PAGE), 1, 3 * PAGE);
  map_at(memory + PAGE, PAGE, PROT_READ);
  EXPECT_FILLED(memory, PAGE, 1);
  EXPECT_FILLED(memory + PAGE, PAGE, 0);
  EXPECT_FILLED(memory + 2 * PAGE, PAGE, 1);
  EXPECT_EQ(write_fault(memory + PAGE), SIGSEGV);
}

TEST(protection) {
  char* page = memset(map_private(PAGE), 1, PAGE);
  OK(mprotect(page, PAGE, PROT_READ));
  EXPECT_EQ(read_fault(page), 0);
  EXPECT_EQ(write_fault(page), SIGSEGV);
  OK(mprotect(page, PAGE, PROT_NONE));
  EXPECT_EQ(read_fault(page), SIGSEGV);
  OK(mprotect(page, PAGE, READ_WRITE));
  EXPECT_EQ(write_fault(page), 0);
  EXPECT_FILLED(page, PAGE, 1);
}

TEST(execution_needs_permission) {
  static const unsigned char return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
  void* page = memcpy(map_private(PAGE), return_42, sizeof return_42);
  int (*function)(void) = page;
  DIES_OF(SIGSEGV) { function(); }
  OK(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
  EXPECT_EQ(function(), 42);
  EXPECT_EQ(write_fault(__builtin_return_address(0)), SIGSEGV);
}

TEST(fork_copies_private_memory) {
  char* memory = map_private(3 * PAGE);
  memset(memory, 1, 2 * PAGE);
  struct ends go = make_pipe(0);
  CHILD(child) {
    take(go.reader, 1);
    EXPECT_FILLED(memory, 2 * PAGE, 1);
    EXPECT_FILLED(memory + 2 * PAGE, PAGE, 0);
    poke(memory + PAGE, 3);
    IN_CHILD { poke(memory + PAGE, 4); }
    EXPECT_EQ(peek(memory + PAGE), 3);
  }
  poke(memory, 2);
  poke(memory + 2 * PAGE, 2);
  PUT(go.writer, "x");
  EXPECT_EXIT(child, 0);
  EXPECT_EQ(peek(memory + PAGE), 1);
}

TEST(copy_on_write_survives_mprotect) {
  char* page = memset(map_private(PAGE), 1, PAGE);
  OK(mprotect(page, PAGE, PROT_READ));
  IN_CHILD {
    OK(mprotect(page, PAGE, READ_WRITE));
    poke(page, 2);
  }
  EXPECT_FILLED(page, PAGE, 1);
}

TEST(kernel_writes_break_copy_on_write) {
  char* page = memset(map_private(PAGE), 1, PAGE);
  char* only_read = map_private(PAGE);
  int fd = open_with("file", "xy");
  IN_CHILD { EXPECT_EQ(read(fd, page, 1), 1); }
  EXPECT_FILLED(page, PAGE, 1);
  EXPECT_EQ(peek(only_read), 0);
  EXPECT_EQ(read(fd, only_read, 1), 1);
  EXPECT_EQ(peek(only_read), 'y');
  EXPECT_FILLED(map_private(PAGE), PAGE, 0);
}

TEST(fork_shares_shared_memory) {
  char* memory = map_shared(2 * PAGE);
  poke(memory, 1);
  IN_CHILD {
    memset(memory, 2, 2 * PAGE);
    OK(munmap(memory, 2 * PAGE));
  }
  EXPECT_FILLED(memory, 2 * PAGE, 2);
}

static long faults_in_writing(char* byte) {
  struct rusage before = {0}, after = {0};
  OK(getrusage(RUSAGE_SELF, &before));
  poke(byte, 2);
  OK(getrusage(RUSAGE_SELF, &after));
  return after.ru_minflt - before.ru_minflt;
}

/* A fault between the two would let another process in, halfway through `++*counter`. */
TEST(shared_memory_that_has_been_read_is_written_without_a_fault) {
  char *memory = map_shared(PAGE), scratch;
  for (int round = 0; round < 2; round++) {
    IN_CHILD {
      faults_in_writing(&scratch);
      peek(memory);
      EXPECT_EQ(faults_in_writing(memory), 0);
    }
    poke(memory, 1);
  }
}

TEST(huge_reservation) {
  const long size = 1024 * GIB;
  char* range = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0));
  OK(mprotect(range + PAGE, size - 2 * PAGE, READ_WRITE));
  for (long offset = PAGE; offset < size; offset += 61 * GIB) poke(range + offset, 1);
  IN_CHILD {
    for (long offset = PAGE; offset < size; offset += 61 * GIB) EXPECT_EQ(peek(range + offset), 1);
    EXPECT_EQ(peek(range + size / 2), 0);
    EXPECT_EQ(read_fault(range + size - 1), SIGSEGV);
  }
  OK(munmap(range, size));
  EXPECT_EQ(read_fault(range + PAGE), SIGSEGV);
}

TEST(dont_need) {
  char* private = memset(map_private(2 * PAGE), 1, 2 * PAGE);
  char* shared = memset(map_shared(PAGE), 1, PAGE);
  OK(madvise(private, PAGE, MADV_DONTNEED));
  OK(madvise(shared, PAGE, MADV_DONTNEED));
  EXPECT_FILLED(private, PAGE, 0);
  EXPECT_FILLED(private + PAGE, PAGE, 1);
  EXPECT_FILLED(shared, PAGE, 1);
}

TEST(advice_about_fork) {
  char* absent = memset(map_private(PAGE), 1, PAGE);
  char* wiped = memset(map_private(PAGE), 1, PAGE);
  OK(madvise(absent, PAGE, MADV_DONTFORK));
  OK(madvise(wiped, PAGE, MADV_WIPEONFORK));
  IN_CHILD {
    EXPECT_EQ(read_fault(absent), SIGSEGV);
    EXPECT_FILLED(wiped, PAGE, 0);
  }
  EXPECT_FILLED(absent, PAGE, 1);
  EXPECT_FILLED(wiped, PAGE, 1);
}

TEST(program_break) {
  long start = roundup(syscall(SYS_brk, 0), PAGE);
  EXPECT_EQ(syscall(SYS_brk, start + 2 * PAGE), start + 2 * PAGE);
  char* heap = memset((char*)start, 1, 2 * PAGE);
  EXPECT_EQ(syscall(SYS_brk, start + 10), start + 10);
  EXPECT_EQ(read_fault(heap + PAGE), SIGSEGV);
  EXPECT_EQ(syscall(SYS_brk, start + 2 * PAGE), start + 2 * PAGE);
  EXPECT_FILLED(heap, PAGE, 1);
  EXPECT_FILLED(heap + PAGE, PAGE, 0);
  map_at(heap + 8 * PAGE, PAGE, PROT_READ);
  EXPECT_EQ(syscall(SYS_brk, start + 16 * PAGE), start + 2 * PAGE);
  EXPECT_EQ(syscall(SYS_brk, KERNEL_ADDRESS), start + 2 * PAGE);
  EXPECT_EQ(syscall(SYS_brk, 1), start + 2 * PAGE);
}

TEST(stack_grows_up_to_its_limit) {
  use_stack(4 * MIB);
  DIES_OF(SIGSEGV) { use_stack(GIB); }
}

TEST(agrees_with_a_model) {
  /* More pages than one page table holds, so that ranges cross its edge. */
  enum { PAGES = 700, STEPS = 400, PROBES = 4, UNMAPPED = -1 };
  static const int protections[] = {PROT_NONE, PROT_READ, READ_WRITE};
  static struct model {
    int protection;
    char value;
  } pages[PAGES];
  unsigned seed = test_seed;
  char* base = OK(mmap(NULL, PAGES * PAGE, PROT_NONE, ANONYMOUS, -1, 0));
  for (int step = 0; step < STEPS; step++) {
    int first = rand_r(&seed) % PAGES;
    int end = first + 1 + rand_r(&seed) % (step % 4 ? MIN(8, PAGES - first) : PAGES - first);
    int protection = protections[rand_r(&seed) % COUNT_OF(protections)];
    bool whole = true;
    for (int page = first; page < end; page++) whole &= pages[page].protection != UNMAPPED;
    char* start = base + first * PAGE;
    long size = (end - first) * PAGE;
    if (!whole) {
      map_at(start, size, protection);
      for (int page = first; page < end; page++) pages[page] = (struct model){protection, 0};
    } else if (rand_r(&seed) % 4 == 0) {
      OK(munmap(start, size));
      for (int page = first; page < end; page++) pages[page].protection = UNMAPPED;
    } else {
      OK(mprotect(start, size, protection));
      for (int page = first; page < end; page++) pages[page].protection = protection;
    }
    for (int probe = 0; probe < PROBES; probe++) {
      int page = ((probe % 2 ? first : end) + PAGES + rand_r(&seed) % 5 - 2) % PAGES;
      char* address = base + page * PAGE;
      bool readable = pages[page].protection >= PROT_READ;
      bool writable = pages[page].protection == READ_WRITE;
      EXPECT_EQ(read_fault(address), readable ? 0 : SIGSEGV);
      EXPECT_EQ(write_fault(address), writable ? 0 : SIGSEGV);
      if (readable) EXPECT_EQ(peek(address), pages[page].value);
      if (writable) poke(address, pages[page].value = (char)step);
    }
  }
}

static void number_pages(char* memory, long count, int start) {
  for (long page = 0; page < count; page++) poke(memory + page * PAGE, (char)(start + page));
}

static void expect_numbered(const char* memory, long count, int start) {
  for (long page = 0; page < count; page++)
    EXPECT_EQ(peek(memory + page * PAGE), (char)(start + page));
}

TEST(writing_in_a_row_respects_what_lies_ahead) {
  for (long length = 4; length < 24; length++) {
    char* memory = map_private((length + 3) * PAGE);
    char* ahead = memory + length * PAGE;
    poke(ahead + 2 * PAGE, 9);
    OK(mprotect(ahead, PAGE, PROT_READ));
    OK(munmap(ahead + PAGE, PAGE));
    number_pages(memory, length, 1);
    EXPECT_EQ(write_fault(ahead), SIGSEGV);
    EXPECT_EQ(read_fault(ahead + PAGE), SIGSEGV);
    EXPECT_EQ(peek(ahead + 2 * PAGE), 9);
  }
}

TEST(writing_in_a_row_after_reading_and_after_fork) {
  char* memory = map_private(100 * PAGE);
  EXPECT_FILLED(memory, 100 * PAGE, 0);
  number_pages(memory, 100, 1);
  IN_CHILD {
    number_pages(memory, 40, 20);
    expect_numbered(memory, 40, 20);
    expect_numbered(memory + 40 * PAGE, 60, 41);
  }
  expect_numbered(memory, 100, 1);
}

/* A kernel may describe a small address space in another way than a large one. */
TEST(every_number_of_areas_survives_fork) {
  enum { AREAS = 130 };
  char* memory = map_private(AREAS * PAGE);
  for (long count = 1; count <= AREAS; count++) {
    char* page = memory + (count - 1) * PAGE;
    poke(page, (char)count);
    if (count % 2) OK(mprotect(page, PAGE, PROT_READ));
    IN_CHILD {
      expect_numbered(memory, count, 1);
      EXPECT_EQ(write_fault(page), count % 2 ? SIGSEGV : 0);
    }
  }
}

static void fork_again_and_again(char* memory, int start) {
  for (int round = 0; round < 20; round++) {
    IN_CHILD {
      expect_numbered(memory, 8, 1);
      number_pages(memory, 2, start);
    }
  }
  number_pages(memory, 8, start);
  expect_numbered(memory, 8, start);
}

TEST(cousins_keep_their_memory_apart) {
  char* memory = map_private(8 * PAGE);
  number_pages(memory, 8, 1);
  CHILD(first) fork_again_and_again(memory, 20);
  CHILD(second) fork_again_and_again(memory, 40);
  EXPECT_EXIT(first, 0);
  EXPECT_EXIT(second, 0);
  sleep_for(50 * MILLISECOND);
  memset(map_private(MIB), 7, MIB);
  expect_numbered(memory, 8, 1);
}

TEST(room_for_huge_reservations_is_used_again) {
  const size_t size = 1024 * GIB;
  char* kept = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0));
  for (int round = 0; round < 200; round++) {
    char* next = OK(mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0));
    OK(munmap(kept, size));
    kept = next;
  }
  OK(mmap(NULL, 32 * size, PROT_NONE, ANONYMOUS, -1, 0));
}
