/* Large anonymous mappings, which a kernel may fill many pages at a time and must divide again. */
#include "tests/test.h"

enum { PAGES = 1200, STEPS = 250, DEPTH = 2 };

static char* base;
static int values[PAGES];
static unsigned seed;

static int* word(int page) { return (int*)(base + page * PAGE); }

static void check_all(void) {
  for (int page = 0; page < PAGES; page++) EXPECT_EQ(*word(page), values[page]);
}

/* Often on a round boundary, and often just beside one. */
static int random_page(void) {
  int page = rand_r(&seed) % PAGES;
  if (rand_r(&seed) % 2) page = page / 64 * 64 + rand_r(&seed) % 4 / 3;
  return page;
}

static void move_everything(void) {
  char* target = free_range(2 * PAGES * PAGE) + (rand_r(&seed) % 2 ? 64 : 3) * PAGE;
  base = OK(mremap(base, PAGES * PAGE, PAGES * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target));
}

static void play(int steps, int depth);

/* Parent and child change what they share, side by side. */
static void fork_and_diverge(int depth) {
  CHILD(child) {
    seed = ~seed;
    play(10, depth + 1);
  }
  play(3, DEPTH);
  EXPECT_EXIT(child, 0);
}

static void play(int steps, int depth) {
  for (int step = 1; step <= steps; step++) {
    int one = random_page(), other = random_page();
    int first = MIN(one, other), count = abs(one - other) ?: 1;
    int choice = rand_r(&seed) % 16;
    if (choice < 8) {
      *word(one) = values[one] = rand_r(&seed);
    } else if (choice < 10) {
      OK(madvise(word(first), count * PAGE, MADV_DONTNEED));
      memset(values + first, 0, count * sizeof *values);
    } else if (choice == 10) {
      OK(mprotect(word(first), count * PAGE, PROT_READ));
      EXPECT_EQ(write_fault((char*)word(first + count - 1)), SIGSEGV);
      OK(mprotect(word(first), count * PAGE, READ_WRITE));
    } else if (choice == 11) {
      map_at(base, PAGES * PAGE, READ_WRITE);
      for (int page = 0; page < PAGES; page++) *word(page) = values[page] = page % 50 ? 0 : step;
    } else if (choice == 12) {
      move_everything();
    } else if (choice == 13 && depth < DEPTH) {
      fork_and_diverge(depth);
    }
    EXPECT_EQ(*word(other), values[other]);
  }
  check_all();
}

static void* play_from_the_start(void* unused) {
  seed = test_seed;
  base = map_private(PAGES * PAGE);
  play(STEPS, 0);
  return unused;
}

TEST(agree_with_a_model) { play_from_the_start(NULL); }
TEST(agree_with_a_model_in_a_thread) { join_thread(start_thread(play_from_the_start, NULL)); }

static void write_every_nth_page(int index) {
  for (int page = index; page < PAGES; page += 4) {
    EXPECT_EQ(*word(page), 0);
    *word(page) = values[page] = page + 1;
  }
}

TEST(racing_faults_lose_no_write) {
  for (int round = 0; round < 5; round++) {
    base = map_private(PAGES * PAGE);
    run_threads(4, write_every_nth_page);
    check_all();
  }
}

TEST(unmapping_a_part_keeps_the_rest) {
  base = memset(map_private(PAGES * PAGE), 1, PAGES * PAGE);
  OK(munmap(word(600), PAGE));
  EXPECT_EQ(read_fault((char*)word(600)), SIGSEGV);
  EXPECT_FILLED(base, 600 * PAGE, 1);
  EXPECT_FILLED(word(601), (PAGES - 601) * PAGE, 1);
}

/* Long enough that a kernel may map some of it with large pages, with or without threads. */
#define LONG (12 * MIB)
#define MIDDLE (9 * MIB + 5 * PAGE)

static void both_ways(void* (*body)(void*)) {
  body(NULL);
  join_thread(start_thread(body, NULL));
}

static void* change_one_page(void* unused) {
  char* memory = memset(map_private(LONG), 1, LONG);
  OK(mprotect(memory + MIDDLE, PAGE, PROT_READ));
  OK(munmap(memory + MIDDLE + 2 * PAGE, PAGE));
  EXPECT_EQ(write_fault(memory + MIDDLE), SIGSEGV);
  EXPECT_EQ(write_fault(memory + MIDDLE + PAGE), 0);
  EXPECT_EQ(read_fault(memory + MIDDLE + 2 * PAGE), SIGSEGV);
  OK(madvise(memory + MIDDLE - 2 * MIB, PAGE, MADV_DONTNEED));
  EXPECT_FILLED(memory + MIDDLE - 2 * MIB, PAGE, 0);
  EXPECT_FILLED(memory + MIDDLE - 2 * MIB + PAGE, 2 * MIB, 1);
  return unused;
}

TEST(one_page_of_a_large_page_can_change) { both_ways(change_one_page); }

static void* read_and_then_write(void* unused) {
  char* memory = map_private(LONG);
  for (long at = 0; at < LONG; at += PAGE) EXPECT_EQ(peek(memory + at), 0);
  OK(munmap(memory + MIDDLE - 2 * MIB, PAGE));
  EXPECT_EQ(read_fault(memory + MIDDLE - 2 * MIB), SIGSEGV);
  poke(memory + MIDDLE, 1);
  for (long at = 8 * MIB; at < LONG; at += PAGE) EXPECT_EQ(peek(memory + at), at == MIDDLE);
  EXPECT_FILLED(map_private(LONG) + MIDDLE, PAGE, 0);
  return unused;
}

TEST(memory_that_was_read_as_zeros_can_change) { both_ways(read_and_then_write); }

static void* fork_while_protected(void* unused) {
  for (long size = PAGE; size <= LONG; size *= LONG / PAGE) {
    char* memory = memset(map_private(size), 1, size);
    OK(mprotect(memory, size, PROT_READ));
    EXPECT_EQ(write_fault(memory + size - 1), SIGSEGV);
    atomic_int* written = (atomic_int*)map_shared(PAGE);
    CHILD(child) {
      await_count(written, 1);
      EXPECT_FILLED(memory, size, 1);
    }
    OK(mprotect(memory, size, READ_WRITE));
    memset(memory, 2, size);
    *written = 1;
    EXPECT_EXIT(child, 0);
  }
  return unused;
}

TEST(regaining_the_right_to_write_does_not_undo_a_fork) { both_ways(fork_while_protected); }
