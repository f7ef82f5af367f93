#include "tests/test.h"

static int file_of(long size, char byte) {
  int fd = open_with("file", "");
  EXPECT_EQ(pwrite(fd, memset(map_private(size), byte, size), size, 0), size);
  return fd;
}

TEST(shared_mapping_is_the_file) {
  int fd = open_with("file", "abc");
  char* first = map_file(fd, PAGE, MAP_SHARED);
  char* second = map_file(fd, PAGE, MAP_SHARED);
  poke(first, 'x');
  EXPECT_EQ(pwrite(fd, "y", 1, 1), 1);
  IN_CHILD { poke(second + 2, 'z'); }
  OK(msync(first, PAGE, MS_SYNC));
  EXPECT_TEXT(second, "xyz");
  EXPECT_TEXT(contents("file"), "xyz");
}

TEST(private_mapping_follows_until_written) {
  int fd = open_with("file", "abc");
  char* page = map_file(fd, PAGE, MAP_PRIVATE);
  EXPECT_TEXT(page, "abc");
  PUT(fd, "A");
  EXPECT_TEXT(page, "Abc");
  poke(page + 2, 'x');
  PUT(fd, "B");
  EXPECT_TEXT(page, "Abx");
  EXPECT_TEXT(contents("file"), "ABc");
  OK(madvise(page, PAGE, MADV_DONTNEED));
  EXPECT_TEXT(page, "ABc");
}

TEST(offset_survives_splitting) {
  enum { PAGES = 1200 };
  int fd = open_with("file", "");
  for (int page = 0; page < PAGES; page += 7) {
    EXPECT_EQ(pwrite(fd, &page, sizeof page, 5 * GIB + page * PAGE), sizeof page);
  }
  char* memory = OK(mmap(NULL, PAGES * PAGE, PROT_READ, MAP_SHARED, fd, 5 * GIB));
  OK(munmap(memory + PAGE, 3 * PAGE));
  OK(mprotect(memory + 500 * PAGE, 600 * PAGE, READ_WRITE));
  for (int page = 0; page < PAGES; page += 7) EXPECT_EQ(*(int*)(memory + page * PAGE), page);
}

TEST(outlives_descriptor_and_name) {
  int fd = open_with("file", "kept");
  char* page = map_file(fd, PAGE, MAP_SHARED);
  OK(close(fd));
  OK(unlink("file"));
  sleep_for(50 * MILLISECOND);
  EXPECT_TEXT(page, "kept");
}

TEST(past_the_end) {
  int fd = open_with("file", "a");
  char* memory = map_file(fd, 2 * PAGE, MAP_SHARED);
  EXPECT_FILLED(memory + 1, PAGE - 1, 0);
  EXPECT_EQ(read_fault(memory + PAGE), SIGBUS);
  FAILS(write(make_pipe(0).writer, memory + PAGE, 1), EFAULT);
  EXPECT_EQ(pwrite(fd, "b", 1, PAGE), 1);
  EXPECT_EQ(peek(memory + PAGE), 'b');
}

TEST(hole_is_filled_under_a_mapping) {
  int fd = open_with("file", "");
  OK(ftruncate(fd, 2 * PAGE));
  char* memory = map_file(fd, 2 * PAGE, MAP_SHARED);
  EXPECT_FILLED(memory, 2 * PAGE, 0);
  PUT(fd, "a");
  EXPECT_EQ(peek(memory), 'a');
  poke(memory + PAGE, 'b');
  OK(lseek(fd, PAGE, SEEK_SET));
  EXPECT_TEXT(take(fd, 1), "b");
}

TEST(truncation_reaches_mappings) {
  int fd = file_of(2 * PAGE, 1);
  char* shared = map_file(fd, 2 * PAGE, MAP_SHARED);
  char* private = map_file(fd, 2 * PAGE, MAP_PRIVATE);
  EXPECT_FILLED(shared, 2 * PAGE, 1);
  poke(private + PAGE, 2);
  IN_CHILD { OK(truncate("file", 10)); }
  EXPECT_FILLED(shared + 10, PAGE - 10, 0);
  EXPECT_EQ(read_fault(shared + PAGE), SIGBUS);
  EXPECT_EQ(read_fault(private + PAGE), SIGBUS);
  OK(ftruncate(fd, 2 * PAGE));
  EXPECT_FILLED(shared + PAGE, PAGE, 0);
  EXPECT_FILLED(private + PAGE, PAGE, 0);
}

TEST(truncation_reaches_inherited_and_moved_mappings) {
  int fd = file_of(PAGE, 1);
  char* page = map_file(fd, PAGE, MAP_SHARED);
  EXPECT_EQ(peek(page), 1);
  IN_CHILD {
    char* moved = OK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, free_range(PAGE)));
    EXPECT_EQ(peek(moved), 1);
    OK(ftruncate(fd, 0));
    EXPECT_EQ(read_fault(moved), SIGBUS);
  }
  EXPECT_EQ(read_fault(page), SIGBUS);
}

TEST(truncation_reaches_mappings_made_on_another_cpu) {
  for (int use_both = 0; use_both < 2; use_both++) {
    int fd = file_of(PAGE, 1);
    pin_to_cpu(0);
    char* first = map_file(fd, PAGE, MAP_SHARED);
    EXPECT_EQ(peek(first), 1);
    pin_to_cpu(1);
    char* second = map_file(fd, PAGE, MAP_SHARED);
    if (use_both) EXPECT_EQ(peek(second), 1);
    OK(ftruncate(fd, 0));
    EXPECT_EQ(read_fault(first), SIGBUS);
    EXPECT_EQ(read_fault(second), SIGBUS);
  }
}

TEST(truncation_reaches_a_child_forked_on_another_cpu) {
  int fd = file_of(PAGE, 1);
  pin_to_cpu(0);
  char* page = map_file(fd, PAGE, MAP_SHARED);
  EXPECT_EQ(peek(page), 1);
  pin_to_cpu(1);
  IN_CHILD {
    OK(ftruncate(fd, 0));
    EXPECT_EQ(read_fault(page), SIGBUS);
  }
}

TEST(access_mode) {
  make_file("file", "a");
  int reader = OK(open("file", O_RDONLY));
  FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, reader, 0), EACCES);
  FAILS(mprotect(OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, reader, 0)), PAGE, READ_WRITE), EACCES);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, OK(open("file", O_WRONLY)), 0), EACCES);
  poke(map_file(reader, PAGE, MAP_PRIVATE), 'b');
  EXPECT_TEXT(contents("file"), "a");
}

TEST(errors) {
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, CLOSED_FD, 0), EBADF);
  FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open(".", O_RDONLY)), 0), ENODEV);
  FAILS(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_SHARED, open_with("file", ""), 1L), EINVAL);
}

TEST(copy_within_one_file) {
  int fd = file_of(2 * PAGE, 1);
  EXPECT_EQ(pwrite(fd, "ab", 2, 0), 2);
  EXPECT_EQ(pwrite(fd, map_file(fd, PAGE, MAP_SHARED), 2, 2), 2);
  char* memory = map_file(fd, PAGE, MAP_SHARED);
  EXPECT_EQ(pread(fd, memory + 4, 4, 0), 4);
  EXPECT_TEXT(take(fd, 8), "abababab");
  EXPECT_EQ(pwrite(fd, map_file(fd, 2 * PAGE, MAP_PRIVATE), 2 * PAGE, 2 * PAGE), 2 * PAGE);
}
