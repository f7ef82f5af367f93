/* The contents of regular files. */
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/test.h"

static char buffer[3 * PAGE];

static off_t offset_of(int fd) { return OK(lseek(fd, 0, SEEK_CUR)); }

TEST(read_and_write) {
  int fd = open_with("file", "abcdef");
  EXPECT_TEXT(take(fd, 2), "ab");
  PUT(fd, "CD");
  EXPECT_TEXT(take(fd, 10), "ef");
  EXPECT_TEXT(take(fd, 10), "");
  PUT(fd, "g");
  EXPECT_TEXT(contents("file"), "abCDefg");
  EXPECT_EQ(offset_of(fd), 7);
}

TEST(access_mode) {
  make_file("file", "text");
  int reader = OK(open("file", O_RDONLY));
  int writer = OK(open("file", O_WRONLY));
  FAILS(write(reader, "x", 1), EBADF);
  FAILS(pwrite(reader, "x", 1, 0), EBADF);
  FAILS(ftruncate(reader, 0), EINVAL);
  FAILS(read(writer, buffer, 1), EBADF);
  FAILS(pread(writer, buffer, 1, 0), EBADF);
}

TEST(positioned) {
  int fd = open_with("file", "abcdef");
  EXPECT_EQ(pwrite(fd, "XY", 2, 5), 2);
  EXPECT_EQ(pread(fd, buffer, 10, 3), 4);
  EXPECT_TEXT(buffer, "deXY");
  EXPECT_EQ(pread(fd, buffer, 10, 100), 0);
  EXPECT_EQ(offset_of(fd), 0);
  FAILS(pread(fd, buffer, 1, -1), EINVAL);
  FAILS(syscall(SYS_pwrite64, fd, "x", 1, -1L), EINVAL);
  FAILS(pwrite(fd, "xx", 2, INT64_MAX), EINVAL);
}

TEST(seek) {
  int fd = open_with("file", "abcdef");
  EXPECT_EQ(lseek(fd, -2, SEEK_END), 4);
  EXPECT_EQ(lseek(fd, -1, SEEK_CUR), 3);
  FAILS(lseek(fd, -4, SEEK_CUR), EINVAL);
  FAILS(lseek(fd, -1, SEEK_SET), EINVAL);
  FAILS(lseek(fd, INT64_MAX, SEEK_END), EINVAL);
  FAILS(lseek(fd, 0, 99), EINVAL);
  EXPECT_TEXT(take(fd, 1), "d");
  EXPECT_EQ(lseek(fd, 100, SEEK_SET), 100);
  EXPECT_EQ(write(fd, "", 0), 0);
  EXPECT_EQ(FSTAT(fd).st_size, 6);
}

TEST(seek_data_and_hole) {
  int fd = open_with("file", "abcdef");
  EXPECT_EQ(lseek(fd, 2, SEEK_DATA), 2);
  EXPECT_EQ(lseek(fd, 2, SEEK_HOLE), 6);
  FAILS(lseek(fd, 6, SEEK_DATA), ENXIO);
  FAILS(lseek(fd, 6, SEEK_HOLE), ENXIO);
}

TEST(append) {
  int other = open_with("file", "a");
  int fd = OK(open("file", O_RDWR | O_APPEND));
  PUT(fd, "b");
  OK(pwrite(other, "c", 1, 2));
  OK(lseek(fd, 0, SEEK_SET));
  PUT(fd, "d");
  EXPECT_EQ(offset_of(fd), 4);
  OK(syscall(SYS_pwrite64, fd, "e", 1, 0)); /* Linux appends here too */
  EXPECT_TEXT(contents("file"), "abcde");
}

TEST(holes_read_as_zero) {
  int fd = open_with("file", "a");
  OK(pwrite(fd, "z", 1, sizeof buffer - 1));
  memset(buffer, 1, sizeof buffer);
  EXPECT_EQ(read(fd, buffer, sizeof buffer), sizeof buffer);
  EXPECT_FILLED(buffer + 1, sizeof buffer - 2, 0);
  EXPECT_EQ(buffer[sizeof buffer - 1], 'z');
}

TEST(huge_sparse_file) {
  int fd = open_with("file", "");
  for (int shift = 12; shift <= 42; shift += 3)
    EXPECT_EQ(pwrite(fd, &shift, 4, (1L << shift) - 2), 4);
  EXPECT_EQ(FSTAT(fd).st_size, (1L << 42) + 2);
  EXPECT_LT(FSTAT(fd).st_blocks, MIB / 512);
  for (int shift = 12, found; shift <= 42; shift += 3) {
    EXPECT_EQ(pread(fd, &found, 4, (1L << shift) - 2), 4);
    EXPECT_EQ(found, shift);
  }
  OK(ftruncate(fd, 1));
  EXPECT_EQ(lseek(fd, 0, SEEK_END), 1);
}

TEST(truncate_then_extend_gives_zeros) {
  int fd = open_with("file", repeated('x', sizeof buffer));
  OK(lseek(fd, 2 * PAGE, SEEK_SET));
  OK(ftruncate(fd, 10));
  EXPECT_EQ(offset_of(fd), 2 * PAGE);
  EXPECT_EQ(read(fd, buffer, 1), 0);
  OK(truncate("file", sizeof buffer));
  EXPECT_EQ(pread(fd, buffer, sizeof buffer, 0), sizeof buffer);
  EXPECT_FILLED(buffer, 10, 'x');
  EXPECT_FILLED(buffer + 10, sizeof buffer - 10, 0);
}

TEST(truncate_errors) {
  FAILS(ftruncate(open_with("file", ""), -1), EINVAL);
  FAILS(truncate("file", -1), EINVAL);
  FAILS(truncate(".", 0), EISDIR);
  FAILS(truncate("missing", 0), ENOENT);
  FAILS(ftruncate(make_pipe(0).writer, 0), EINVAL);
}

TEST(vectors) {
  int fd = open_with("file", "");
  char first[3] = "";
  char second[8] = "";
  const struct iovec out[] = {{"abc", 3}, {NULL, 0}, {"de", 2}};
  const struct iovec in[] = {{first, 2}, {second, 7}};
  EXPECT_EQ(writev(fd, out, 3), 5);
  EXPECT_EQ(pwritev(fd, out, 1, 5), 3);
  EXPECT_EQ(preadv(fd, in, 2, 1), 7);
  EXPECT_TEXT(first, "bc");
  EXPECT_TEXT(second, "deabc");
  EXPECT_EQ(readv(fd, in, 2), 3);
  EXPECT_TEXT(first, "ab");
  EXPECT_EQ(readv(fd, in, 0), 0);
  FAILS(syscall(SYS_readv, fd, map_private(MIB), IOV_MAX + 1), EINVAL);
  FAILS(writev(fd, (struct iovec[]){{buffer, 1}, {buffer, SIZE_MAX}}, 2), EINVAL);
}

TEST(large_transfer) {
  const long size = 4 * MIB + 123;
  char* written = map_private(size);
  char* found = map_private(size + 1);
  for (long offset = 0; offset < size; offset += 509) written[offset] = (char)offset;
  int fd = open_with("file", "");
  EXPECT_EQ(pwrite(fd, written, size, 77), size);
  EXPECT_EQ(pread(fd, found, size + 1, 77), size);
  EXPECT_EQ(memcmp(written, found, size), 0);
}

TEST(sendfile) {
  int source = open_with("source", "abcdef");
  int target = open_with("target", "");
  struct ends pipe = make_pipe(0);
  off_t offset = 2;
  EXPECT_EQ(sendfile(target, source, &offset, 3), 3);
  EXPECT_EQ(offset, 5);
  EXPECT_TEXT(contents("target"), "cde");
  EXPECT_EQ(sendfile(pipe.writer, source, NULL, INT64_MAX / 2), 6);
  EXPECT_EQ(sendfile(pipe.writer, source, NULL, 1), 0);
  EXPECT_TEXT(take(pipe.reader, 10), "abcdef");
  FAILS(sendfile(pipe.reader, source, NULL, 1), EBADF);
}

TEST(sendfile_crosses_holes) {
  enum { SIZE = 40 * PAGE + 5 };
  char *sent = map_private(SIZE), *received = map_private(SIZE);
  int from = open_with("from", ""), to = open_with("to", "abc");
  for (long at = 0; at < SIZE; at += PAGE) {
    long size = MIN(PAGE, SIZE - at);
    if (at != 20 * PAGE) OK(pwrite(from, memset(sent + at, 1 + at / PAGE, size), size, at));
  }
  off_t offset = 3;
  while (OK(sendfile(to, from, &offset, MIB))) continue;
  EXPECT_EQ(pread(to, received, SIZE, 0), SIZE - 3);
  EXPECT_EQ(memcmp(received, sent + 3, SIZE - 3), 0);
}

TEST(sync) {
  int fd = open_with("file", "text");
  OK(fsync(fd));
  OK(fdatasync(fd));
  OK(fsync(OK(open(".", O_RDONLY))));
  FAILS(fsync(make_pipe(0).writer), EINVAL);
  FAILS(fsync(CLOSED_FD), EBADF);
}

TEST(agrees_with_a_model) {
  enum { LIMIT = 20 * PAGE, ROUNDS = 600 };
  static char model[LIMIT + sizeof buffer];
  unsigned seed = test_seed;
  int fd = open_with("file", "");
  long size = 0;
  for (int round = 0; round < ROUNDS; round++) {
    long offset = rand_r(&seed) % LIMIT;
    long length = 1 + rand_r(&seed) % (long)sizeof buffer;
    int choice = rand_r(&seed) % 8;
    if (choice == 0) {
      OK(ftruncate(fd, size = offset));
      memset(model + size, 0, sizeof model - size);
    } else if (choice < 4) {
      EXPECT_EQ(pwrite(fd, memset(model + offset, round, length), length, offset), length);
      size = MAX(size, offset + length);
    } else {
      long expected = MAX(0, MIN(length, size - offset));
      EXPECT_EQ(pread(fd, buffer, length, offset), expected);
      EXPECT_EQ(memcmp(buffer, model + offset, expected), 0);
    }
    EXPECT_EQ(FSTAT(fd).st_size, size);
  }
}
