#include "tests/test.h"

enum { MOVE_TO = MREMAP_MAYMOVE | MREMAP_FIXED };

TEST(shrink_and_grow_in_place) {
  char* memory = memset(map_private(3 * PAGE), 1, 3 * PAGE);
  EXPECT_EQ(mremap(memory, 3 * PAGE, PAGE, 0), memory);
  EXPECT_EQ(read_fault(memory + PAGE), SIGSEGV);
  EXPECT_EQ(mremap(memory, PAGE, 2 * PAGE, 0), memory);
  EXPECT_FILLED(memory, PAGE, 1);
  EXPECT_FILLED(memory + PAGE, PAGE, 0);
}

TEST(moves_when_blocked) {
  char* page = memset(before_hole(PAGE), 1, PAGE);
  FAILS(mremap(page, PAGE, 4 * MIB, 0), ENOMEM);
  char* moved = OK(mremap(page, PAGE, 4 * MIB, MREMAP_MAYMOVE));
  EXPECT_EQ(read_fault(page), SIGSEGV);
  EXPECT_FILLED(moved, PAGE, 1);
  EXPECT_EQ(peek(moved + 4 * MIB - 1), 0);
}

TEST(fixed_replaces_and_keeps_protection) {
  char* from = memset(map_private(PAGE), 1, PAGE);
  char* to = memset(map_private(2 * PAGE), 2, 2 * PAGE);
  OK(mprotect(from, PAGE, PROT_READ));
  EXPECT_EQ(mremap(from, PAGE, PAGE, MOVE_TO, to), to);
  EXPECT_FILLED(to, PAGE, 1);
  EXPECT_FILLED(to + PAGE, PAGE, 2);
  EXPECT_EQ(write_fault(to), SIGSEGV);
}

TEST(keeps_sharing_and_copy_on_write) {
  char* shared = map_shared(PAGE);
  char* private = memset(map_private(PAGE), 1, PAGE);
  IN_CHILD {
    poke(OK(mremap(shared, PAGE, PAGE, MOVE_TO, free_range(PAGE))), 2);
    poke(OK(mremap(private, PAGE, PAGE, MOVE_TO, free_range(PAGE))), 2);
  }
  EXPECT_EQ(peek(shared), 2);
  EXPECT_EQ(peek(private), 1);
}

TEST(file_mapping_grows_along_the_file) {
  int fd = open_with("file", "first");
  EXPECT_EQ(pwrite(fd, "second", 6, PAGE), 6);
  char* memory = OK(mremap(map_file(fd, PAGE, MAP_SHARED), PAGE, 2 * PAGE, MREMAP_MAYMOVE));
  EXPECT_TEXT(memory, "first");
  EXPECT_TEXT(memory + PAGE, "second");
}

TEST(errors) {
  char* memory = map_private(4 * PAGE);
  FAILS(mremap(memory + 1, PAGE, PAGE, 0), EINVAL);
  FAILS(mremap(memory, PAGE, 0, 0), EINVAL);
  FAILS(mremap(memory, PAGE, PAGE, 0x100), EINVAL);
  FAILS(mremap(memory, PAGE, PAGE, MREMAP_FIXED, memory + PAGE), EINVAL);
  FAILS(mremap(memory, 2 * PAGE, 2 * PAGE, MOVE_TO, memory + PAGE), EINVAL);
  OK(munmap(memory + PAGE, PAGE));
  FAILS(mremap(memory + PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
  FAILS(mremap(memory, 3 * PAGE, 8 * PAGE, MREMAP_MAYMOVE), EFAULT);
}

TEST(moves_any_size_over_any_distance) {
  static const long sizes[] = {1, 63, 250, 700}, offsets[] = {0, 1, 37, 64};
  for (int round = 0; round < 16; round++) {
    long pages = sizes[round / 4];
    char* from = map_private(pages * PAGE);
    char* around = map_private((pages + 66) * PAGE);
    char* to = around + offsets[round % 4] * PAGE + PAGE;
    poke(to - PAGE, 1);
    poke(to + pages * PAGE, 2);
    poke(to + pages / 2 * PAGE, 3);
    for (long page = 0; page < pages; page += 3) poke(from + page * PAGE, (char)(page | 1));

    EXPECT_EQ(mremap(from, pages * PAGE, pages * PAGE, MOVE_TO, to), to);
    for (long page = 0; page < pages; page++)
      EXPECT_EQ(peek(to + page * PAGE), page % 3 ? 0 : (char)(page | 1));
    EXPECT_EQ(peek(to - PAGE), 1);
    EXPECT_EQ(peek(to + pages * PAGE), 2);
    EXPECT_EQ(read_fault(from + pages / 2 * PAGE), SIGSEGV);

    OK(munmap(to + pages / 2 * PAGE, PAGE));
    FAILS(mremap(to, pages * PAGE, (pages + 100) * PAGE, MREMAP_MAYMOVE), EFAULT);
  }
}
