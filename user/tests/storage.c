/* Reserving, freeing, copying and sealing a file's bytes, and its extended attributes. */
#include <sys/xattr.h>

#include "tests/test.h"

enum { BLOCKS_PER_PAGE = PAGE / 512 };

/* Linux's root may be a ramfs, which lacks these features. A memfd is always on tmpfs. */
static int open_scratch(void) { return OK(memfd_create("scratch", 0)); }
#define PATH_OF(fd) FORMAT("/proc/self/fd/%d", fd)

static int open_filled(int pages, char byte) {
  int fd = open_scratch();
  char page[PAGE];
  memset(page, byte, sizeof page);
  for (int i = 0; i < pages; i++) EXPECT_EQ(write(fd, page, sizeof page), sizeof page);
  return fd;
}

TEST(fallocate_reserves_pages) {
  int fd = open_scratch();
  PUT(fd, "text");
  OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 3 * PAGE));
  EXPECT_EQ(FSTAT(fd).st_size, 4);
  EXPECT_EQ(FSTAT(fd).st_blocks, 3 * BLOCKS_PER_PAGE);
  char bytes[PAGE];
  EXPECT_EQ(pread(fd, bytes, sizeof bytes, PAGE), 0);

  OK(fallocate(fd, 0, PAGE, 4 * PAGE));
  EXPECT_EQ(FSTAT(fd).st_size, 5 * PAGE);
  EXPECT_EQ(pread(fd, bytes, sizeof bytes, 4), sizeof bytes);
  EXPECT_FILLED(bytes, sizeof bytes, 0);
  FAILS(fallocate(fd, 0, 0, 0), EINVAL);
  FAILS(fallocate(OK(open(PATH_OF(fd), O_RDONLY)), 0, 0, 1), EBADF);
  FAILS(fallocate(make_pipe(0).writer, 0, 0, 1), ESPIPE);
}

TEST(punched_hole_reaches_mappings) {
  int fd = open_filled(4, 'x');
  char* view = OK(mmap(NULL, 4 * PAGE, PROT_READ, MAP_SHARED, fd, 0));
  EXPECT_FILLED(view, 4 * PAGE, 'x');
  OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE - 10, 2 * PAGE + 20));
  EXPECT_EQ(FSTAT(fd).st_blocks, 2 * BLOCKS_PER_PAGE);
  EXPECT_EQ(lseek(fd, 0, SEEK_HOLE), PAGE);
  EXPECT_FILLED(view, PAGE - 10, 'x');
  EXPECT_FILLED(view + PAGE - 10, 2 * PAGE + 20, 0);
  EXPECT_FILLED(view + 3 * PAGE + 10, PAGE - 10, 'x');
}

TEST(copy_file_range) {
  int from = open_with("from", "0123456789"), to = open_with("to", "");
  off_t offset = 2;
  EXPECT_EQ(copy_file_range(from, &offset, to, NULL, 3, 0), 3);
  EXPECT_EQ(offset, 5);
  EXPECT_EQ(copy_file_range(from, NULL, to, NULL, 100, 0), 10);
  EXPECT_EQ(copy_file_range(from, NULL, to, NULL, 100, 0), 0);
  EXPECT_TEXT(contents("to"), "2340123456789");
  FAILS(copy_file_range(from, &(off_t){0}, from, &(off_t){2}, 5, 0), EINVAL);
  FAILS(copy_file_range(from, NULL, make_pipe(0).writer, NULL, 1, 0), EINVAL);
}

TEST(memfd_seals) {
  int fd = OK(memfd_create("name", MFD_ALLOW_SEALING));
  EXPECT_TEXT(link_target(PATH_OF(fd)), "/memfd:name (deleted)");
  PUT(fd, "text");
  OK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
  FAILS(ftruncate(fd, 1), EPERM);
  FAILS(ftruncate(fd, 5), EPERM);
  FAILS(write(fd, "x", 1), EPERM);
  EXPECT_EQ(pwrite(fd, "n", 1, 0), 1);

  OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL));
  FAILS(pwrite(fd, "x", 1, 0), EPERM);
  FAILS(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0), EPERM);
  FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), EPERM);
  EXPECT_EQ(fcntl(OK(memfd_create("plain", 0)), F_GET_SEALS), F_SEAL_SEAL);
}

TEST(write_seal_waits_for_mappings_to_go) {
  int fd = OK(memfd_create("name", MFD_ALLOW_SEALING));
  OK(ftruncate(fd, PAGE));
  void* view = OK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0));
  FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
  OK(munmap(view, PAGE));
  OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
}

TEST(extended_attributes) {
  int fd = open_scratch();
  const char* path = PATH_OF(fd);
  char bytes[64] = "";
  FAILS(getxattr(path, "trusted.a", bytes, sizeof bytes), ENODATA);
  FAILS(setxattr(path, "trusted.a", "one", 3, XATTR_REPLACE), ENODATA);
  OK(setxattr(path, "trusted.a", "one", 3, XATTR_CREATE));
  FAILS(fsetxattr(fd, "trusted.a", "two", 3, XATTR_CREATE), EEXIST);
  OK(fsetxattr(fd, "trusted.a", "three", 5, 0));
  EXPECT_EQ(getxattr(path, "trusted.a", NULL, 0), 5);
  FAILS(getxattr(path, "trusted.a", bytes, 4), ERANGE);
  EXPECT_EQ(fgetxattr(fd, "trusted.a", bytes, sizeof bytes), 5);
  EXPECT_TEXT(bytes, "three");
  EXPECT_EQ(listxattr(path, bytes, sizeof bytes), sizeof "trusted.a");
  EXPECT_TEXT(bytes, "trusted.a");
  FAILS(setxattr(path, "unknown.a", "", 0, 0), EOPNOTSUPP);
  OK(removexattr(path, "trusted.a"));
  FAILS(removexattr(path, "trusted.a"), ENODATA);
}

TEST(descriptor_link_follows_a_rename) {
  OK(mkdir("a", 0700));
  OK(mkdir("b", 0700));
  const char* link = PATH_OF(open_with("a/file", ""));
  OK(rename("a/file", "b/moved"));
  EXPECT_TEXT(strstr(link_target(link), "/b/moved") ?: "", "/b/moved");
  OK(unlink("b/moved"));
  EXPECT(strstr(link_target(link), " (deleted)") != NULL);
}

TEST(counts_from_every_core_add_up) {
  enum { FILES = 600 }; /* more than a core keeps notes on at once */
  for (int i = 0; i < FILES; i++) make_file(FORMAT("%d", i), "");
  for (int round = 0; round < 2; round++) {
    pin_to_cpu(round % cpu_count());
    for (int i = 0; i < FILES; i++) OK(link(FORMAT("%d", i), FORMAT("%d.%d", i, round)));
  }
  for (int i = 0; i < FILES; i++) EXPECT_EQ(STAT(FORMAT("%d", i)).st_nlink, 3);
}

/* The sizes fall on both sides of each boundary between the arrays that hold a file's pages. */
TEST(holes_follow_the_size) {
  static const off_t pages[] = {1, 300000, 2, 4097, 63, 262144, 64, 5000, 65, 4096, 0, 70};
  int fd = open_scratch();
  char byte;
  for (size_t i = 0; i < sizeof pages / sizeof *pages; i++) {
    off_t size = pages[i] * PAGE + 5;
    OK(ftruncate(fd, size));
    for (off_t offset = size - 1; offset > 0; offset /= 3) {
      EXPECT_EQ(pread(fd, &byte, 1, offset), 1);
      EXPECT_EQ(byte, 0);
    }
    EXPECT_EQ(pread(fd, &byte, 1, size), 0);
    EXPECT_EQ(pread(fd, &byte, 1, size + PAGE), 0);
    EXPECT_EQ(FSTAT(fd).st_blocks, 0);
    FAILS(lseek(fd, 0, SEEK_DATA), ENXIO);
  }
}

TEST(truncation_frees_reserved_pages) {
  int fd = open_filled(1, 'x');
  OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 100 * PAGE, PAGE));
  OK(ftruncate(fd, 0));
  EXPECT_EQ(FSTAT(fd).st_blocks, 0);
}
