/* A change to the memory map reaches every core before the call returns. */
#include "tests/test.h"

enum { ROUNDS = 20, WATCHERS = 2 };

static struct scenario {
  void (*prepare)(void);
  void (*change)(void);
  void (*check)(void);
} scenario;
static char* page;
static int fd, rounds = ROUNDS;
static atomic_int prepared, touched, changed, checked;

static void make_changes(void) {
  for (int round = 1; round <= rounds; round++) {
    scenario.prepare();
    poke(page, 1);
    prepared = round;
    await_count(&touched, round * WATCHERS);
    scenario.change();
    changed = round;
    await_count(&checked, round * WATCHERS);
  }
}

static void watch(void) {
  for (int round = 1; round <= rounds; round++) {
    await_count(&prepared, round);
    poke(page, 1);
    touched++;
    await_count(&changed, round);
    scenario.check();
    checked++;
  }
}

static void play_role(int index) { index == 0 ? make_changes() : watch(); }

static void play(void (*prepare)(void), void (*change)(void), void (*check)(void)) {
  scenario = (struct scenario){prepare, change, check};
  page = map_private(2 * PAGE);
  fd = open_with("file", "");
  run_threads(1 + WATCHERS, play_role);
}

static void map_zeros(void) { map_at(page, PAGE, READ_WRITE); }
static void map_the_file(void) {
  OK(ftruncate(fd, PAGE));
  OK(mmap(page, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0));
}

static void unmap(void) { OK(munmap(page, PAGE)); }
static void protect(void) { OK(mprotect(page, PAGE, PROT_READ)); }
static void discard(void) { OK(madvise(page, PAGE, MADV_DONTNEED)); }
static void move(void) { OK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page + PAGE)); }
static void truncate_elsewhere(void) {
  IN_CHILD { OK(ftruncate(fd, 0)); }
}
static void copy_on_write(void) {
  CHILD(child) { sleep_for_ever(); }
  poke(page, 0);
  kill_and_reap(child);
}

static void is_gone(void) { EXPECT_EQ(read_fault(page), SIGSEGV); }
static void is_read_only(void) { EXPECT_EQ(write_fault(page), SIGSEGV); }
static void is_zero(void) { EXPECT_EQ(peek(page), 0); }
static void is_past_the_end(void) { EXPECT_EQ(read_fault(page), SIGBUS); }

TEST(munmap) { play(map_zeros, unmap, is_gone); }
TEST(mprotect) { play(map_zeros, protect, is_read_only); }
TEST(mmap) { play(map_zeros, map_zeros, is_zero); }
TEST(madvise) { play(map_zeros, discard, is_zero); }
TEST(mremap) { play(map_zeros, move, is_gone); }
TEST(fork) { play(map_zeros, copy_on_write, is_zero); }
TEST(truncate) { play(map_the_file, truncate_elsewhere, is_past_the_end); }

TEST(follows_a_process_that_moves) {
  page = map_private(PAGE);
  for (int round = 0; round < ROUNDS; round++) {
    pin_to_cpu(0);
    poke(page, 1);
    pin_to_cpu(1);
    map_zeros();
    pin_to_cpu(0);
    is_zero();
  }
}

static void yield_to(int to, int from) {
  char byte = 0;
  OK(write(to, &byte, 1));
  OK(read(from, &byte, 1));
}

/* A TLB with tags keeps the entries of a process that sleeps. */
TEST(reaches_a_process_that_sleeps) {
  int there[2], back[2];
  OK(pipe(there));
  OK(pipe(back));
  page = map_private(PAGE);
  fd = open_with("file", "");
  pin_to_cpu(0);
  CHILD(child) {
    for (char byte; OK(read(there[0], &byte, 1)); OK(write(back[1], &byte, 1)))
      OK(ftruncate(fd, 0));
  }
  for (int round = 0; round < ROUNDS; round++) {
    map_the_file();
    poke(page, 1);
    yield_to(there[1], back[0]);
    is_past_the_end();
  }
  kill_and_reap(child);
}

/* There are more of them than a core has tags. */
TEST(keeps_many_processes_apart) {
  enum { PROCESSES = 80, TURNS = 3 };
  pid_t children[PROCESSES];
  atomic_int* turns = (atomic_int*)map_shared(PAGE);
  page = map_private(PAGE);
  pin_to_cpu(0);
  for (int index = 0; index < PROCESSES; index++) {
    CHILD(child) {
      poke(page, (char)index);
      for (int turn = 1; turn <= TURNS; turn++) {
        ++*turns;
        await_count(turns, turn * PROCESSES);
        EXPECT_EQ(peek(page), index);
      }
    }
    children[index] = child;
  }
  for (int index = 0; index < PROCESSES; index++) EXPECT_EXIT(children[index], 0);
}

/* A few pages are flushed one by one, and more all at once. */
static long size;
static void discard_all(void) { OK(madvise(page, size, MADV_DONTNEED)); }
static void are_zero_and_then_are_not(void) {
  static atomic_int looks;
  int round = looks / WATCHERS + 1;
  for (long at = 0; at < size; at += PAGE) EXPECT_EQ(peek(page + at), 0);
  looks++;
  await_count(&looks, round * WATCHERS);
  for (long at = 0; at < size; at += PAGE) poke(page + at, 1);
}
static void do_nothing(void) {}

TEST(reaches_every_page_of_a_range) {
  const long counts[] = {2, 33, 34};
  for (size_t index = 0; index < sizeof counts / sizeof *counts; index++) {
    IN_CHILD {
      size = counts[index] * PAGE;
      rounds = 2; /* each first write to a page is a shootdown too */
      scenario = (struct scenario){do_nothing, discard_all, are_zero_and_then_are_not};
      page = map_private(size);
      run_threads(1 + WATCHERS, play_role);
    }
  }
}

TEST(reaches_both_ends_of_a_sparse_range) {
  enum { PAGES = 30 };
  char* pages = map_private(PAGES * PAGE);
  for (long first = 0; first < PAGES; first += 3) {
    for (long last = first; last < PAGES; last += 5) {
      poke(pages + first * PAGE, 1);
      poke(pages + last * PAGE, 1);
      OK(madvise(pages, PAGES * PAGE, MADV_DONTNEED));
      EXPECT_EQ(peek(pages + first * PAGE) + peek(pages + last * PAGE), 0);
      map_at(pages, PAGES * PAGE, READ_WRITE);
    }
  }
}

/* The range begins and ends inside large pages. */
TEST(reaches_every_large_page_of_a_range) {
  const long whole = 8 * MIB, margin = 3 * MIB / 2;
  char* memory = free_range(whole + 2 * MIB);
  memory += -(uintptr_t)memory % (2 * MIB);
  map_at(memory, whole, READ_WRITE);
  for (long at = 0; at < whole; at += PAGE) poke(memory + at, 1);
  OK(madvise(memory + margin, whole - 2 * margin, MADV_DONTNEED));
  for (long at = 0; at < whole; at += PAGE)
    EXPECT_EQ(peek(memory + at), at < margin || at >= whole - margin);
}
