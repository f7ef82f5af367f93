/* io_uring: files, paths, and registered and provided resources. */
#include "tests/rings.h"

#include <sys/epoll.h>
#include <sys/uio.h>

#include <linux/openat2.h>

TEST(transfers) {
  start_ring(0);
  int fd = open_with("file", "");
  char text[9] = "";
  struct iovec halves[] = {{text, 2}, {text + 2, 6}};
  EXPECT_EQ(RUN(WRITE, .fd = fd, BYTES("text", 4), .off = -1), 4);
  EXPECT_EQ(RUN(WRITE, .fd = fd, BYTES("more", 4), .off = -1, .flags = IOSQE_ASYNC), 4);
  EXPECT_EQ(RUN(READV, .fd = fd, BYTES(halves, 2), .off = 1), 7);
  EXPECT_TEXT(text, "extmore");
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 8);
  EXPECT_EQ(RUN(FSYNC, .fd = fd), 0);
  EXPECT_EQ(RUN(READ, .fd = fd, BYTES(text, 8), .off = 8), 0);

  EXPECT_EQ(RUN(READ, .fd = fd, BYTES(free_range(PAGE), 8)), -EFAULT);
  EXPECT_EQ(RUN(READ, .fd = fd, BYTES(KERNEL_ADDRESS, 8)), -EFAULT);
  EXPECT_EQ(RUN(READ, .fd = fd, BYTES(text, 8), .off = -2), -EINVAL);
  EXPECT_EQ(RUN(WRITE, .fd = OK(open("file", O_RDONLY)), BYTES(text, 8)), -EBADF);
  EXPECT_EQ(RUN(FSYNC, .fd = make_pipe(0).reader), -EINVAL);
}

/* The request has the file and the iovecs as they were when it was submitted. */
TEST(waiting_read) {
  start_ring(0);
  struct ends pipe = make_pipe(O_NONBLOCK);
  char first[5] = "", second[5] = "";
  struct iovec vector = {first, 4};
  EXPECT_EQ(RUN(READ, .fd = pipe.reader, BYTES(first, 4), .rw_flags = RWF_NOWAIT), -EAGAIN);
  QUEUE(1, READV, .fd = pipe.reader, BYTES(&vector, 1));
  expect_pending();
  vector.iov_base = second;
  OK(close(pipe.reader));
  PUT(pipe.writer, "text");
  EXPECT_EQ(RESULT(1), 4);
  EXPECT_TEXT(first, "text");
}

TEST(completes_with_no_call) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  char byte;
  QUEUE(1, READ, .fd = pipe.reader, BYTES(&byte, 1));
  expect_pending();
  CHILD(writer) { PUT(pipe.writer, "x"); }
  while (!completions_ready(&ring)) continue;
  EXPECT_EQ(RESULT(1), 1);
  EXPECT_EXIT(writer, 0);
}

TEST(paths) {
  start_ring(0);
  make_file("file", "text");
  EXPECT_EQ(RUN(MKDIRAT, .fd = AT_FDCWD, BYTES("folder", 0777)), 0);
  EXPECT_EQ(STAT("folder").st_mode, S_IFDIR | 0755);
  int folder = RUN(OPENAT, .fd = AT_FDCWD, .addr = AT("folder"));
  EXPECT_EQ(fcntl(folder, F_GETFL) & O_NONBLOCK, 0);
  EXPECT_EQ(RUN(LINKAT, .fd = AT_FDCWD, BYTES("file", folder), .addr2 = AT("hard")), 0);
  EXPECT_EQ(RUN(SYMLINKAT, .fd = folder, .addr = AT("hard"), .addr2 = AT("soft")), 0);
  EXPECT_EQ(RUN(RENAMEAT, .fd = folder, BYTES("soft", folder), .addr2 = AT("moved")), 0);
  struct statx status = {0};
  EXPECT_EQ(RUN(STATX, .fd = folder, BYTES("moved", STATX_BASIC_STATS), .addr2 = AT(&status)), 0);
  EXPECT_EQ(status.stx_nlink, 2);
  struct open_how how = {.resolve = RESOLVE_NO_SYMLINKS};
  EXPECT_EQ(RUN(OPENAT2, .fd = folder, BYTES("moved", sizeof how), .addr2 = AT(&how)), -ELOOP);
  EXPECT_TEXT(take(RUN(OPENAT2, .fd = folder, BYTES("hard", sizeof how), .addr2 = AT(&how)), 9),
              "text");

  char name[] = "hard";
  QUEUE(1, TIMEOUT, AFTER(MILLISECOND), .flags = IOSQE_IO_HARDLINK);
  QUEUE(2, UNLINKAT, .fd = folder, .addr = AT(name));
  OK(enter_ring(&ring, 0));
  poke(name, 'c');
  EXPECT_EQ(RESULT(2), 0);
  EXPECT_TEXT(listing("folder"), "moved");
  EXPECT_EQ(RUN(UNLINKAT, .fd = folder, .addr = 0), -EFAULT);
  EXPECT_EQ(RUN(CLOSE, .fd = folder), 0);
  EXPECT_EQ(RUN(CLOSE, .fd = folder), -EBADF);
  EXPECT_EQ(RUN(CLOSE, .fd = ring.fd), -EBADF);
}

TEST(rights_are_the_submitters) {
  start_ring(0);
  OK(close(OK(open("secret", O_CREAT, 0600))));
  EXPECT_EQ(RUN(READ, .fd = open_with("file", ""), .flags = IOSQE_ASYNC), 0);
  become(USER);
  EXPECT_EQ(RUN(OPENAT, .fd = AT_FDCWD, .addr = AT("secret"), .flags = IOSQE_ASYNC), -EACCES);
}

TEST(registered_files) {
  start_ring(0);
  make_file("file", "text");
  char text[5] = "";
  struct ends pipe = make_pipe(0);
  FAILS(register_with(&ring, IORING_REGISTER_FILES, &ring.fd, 1), EBADF);
  struct io_uring_rsrc_register table = {
      .nr = 3, .data = AT(((int[]){pipe.reader, -1, -1})), .tags = AT(((__u64[]){77, 0, 0}))};
  OK(register_with(&ring, IORING_REGISTER_FILES2, &table, sizeof table));
  EXPECT_EQ(RUN(READ, .fd = 1, BYTES(text, 4), .flags = IOSQE_FIXED_FILE), -EBADF);
  EXPECT_EQ(RUN(READ, .fd = 3, BYTES(text, 4), .flags = IOSQE_FIXED_FILE), -EBADF);

  QUEUE(1, OPENAT, .fd = AT_FDCWD, .addr = AT("file"), .file_index = 2, .flags = IOSQE_IO_LINK);
  QUEUE(2, READ, .fd = 1, BYTES(text, 4), .flags = IOSQE_FIXED_FILE);
  EXPECT_EQ(RESULT(1), 0);
  EXPECT_EQ(RESULT(2), 4);
  for (int expected = 2; expected <= 3; expected++) {
    EXPECT_EQ(
        RUN(OPENAT, .fd = AT_FDCWD, .addr = AT("file"), .file_index = IORING_FILE_INDEX_ALLOC),
        expected < 3 ? expected : -ENFILE);
  }

  QUEUE(1, READ, .fd = 0, BYTES(text, 4), .flags = IOSQE_FIXED_FILE);
  EXPECT_EQ(RUN(CLOSE, .file_index = 1), 0);
  expect_pending();
  PUT(pipe.writer, "x");
  EXPECT_EQ(RESULT(1), 1);
  EXPECT_EQ(RESULT(77), 0);
}

TEST(registered_buffers) {
  start_ring(0);
  int fd = open_with("file", "text");
  char* page = map_private(2 * PAGE);
  FAILS(register_with(&ring, IORING_REGISTER_BUFFERS, &(struct iovec){free_range(PAGE), 1}, 1),
        EFAULT);
  OK(register_with(&ring, IORING_REGISTER_BUFFERS, &(struct iovec){page, PAGE}, 1));
  EXPECT_EQ(RUN(READ_FIXED, .fd = fd, BYTES(page + 8, 9)), 4);
  EXPECT_EQ(RUN(WRITE_FIXED, .fd = fd, BYTES(page + 8, 4), .off = 4), 4);
  EXPECT_TEXT(contents("file"), "texttext");
  EXPECT_EQ(RUN(READ_FIXED, .fd = fd, BYTES(page + PAGE - 1, 2)), -EFAULT);
  EXPECT_EQ(RUN(READ_FIXED, .fd = fd, BYTES(page, 2), .buf_index = 1), -EFAULT);
  OK(register_with(&ring, IORING_UNREGISTER_BUFFERS, NULL, 0));
  FAILS(register_with(&ring, IORING_UNREGISTER_BUFFERS, NULL, 0), ENXIO);
}

TEST(provided_buffers) {
  start_ring(0);
  struct ends pipe = make_pipe(0);
  char room[3][4];
  EXPECT_EQ(RUN(PROVIDE_BUFFERS, .fd = 3, BYTES(room, 4), .off = 10, .buf_group = 5), 0);
  QUEUE(1, READ, .fd = pipe.reader, .flags = IOSQE_BUFFER_SELECT, .buf_group = 5);
  expect_pending();
  PUT(pipe.writer, "abcdef");
  struct completion completion = completion_of(1);
  EXPECT_EQ(completion.res, 4);
  EXPECT_EQ(completion.flags, IORING_CQE_F_BUFFER | 10 << IORING_CQE_BUFFER_SHIFT);
  EXPECT(memcmp(room[0], "abcd", 4) == 0);
  EXPECT_EQ(RUN(REMOVE_BUFFERS, .fd = 9, .buf_group = 5), 2);
  EXPECT_EQ(RUN(READ, .fd = pipe.reader, .flags = IOSQE_BUFFER_SELECT, .buf_group = 5), -ENOBUFS);
}

/* No event says when a splice can go on, so a thread waits for it. */
TEST(splice_waits) {
  start_ring(0);
  struct ends from = make_pipe(0), to = make_pipe(0);
  for (int name = 1; name <= 2; name++) {
    QUEUE(name, SPLICE, .splice_fd_in = from.reader, .fd = to.writer, .len = 9, .off = -1,
          .splice_off_in = -1);
    expect_pending();
    if (name == 1) PUT(from.writer, "text");
    if (name == 2) EXPECT_NE(RUN(ASYNC_CANCEL, .addr = 2), -ENOENT);
    int result = RESULT(name);
    EXPECT(name == 1 ? result == 4 : result < 0);
  }
  EXPECT_TEXT(take(to.reader, 9), "text");
  EXPECT_EQ(RUN(SPLICE, .splice_fd_in = open_with("file", "text"), .fd = to.writer, .len = 9,
                .off = -1, .splice_off_in = 2),
            2);
  EXPECT_TEXT(take(to.reader, 9), "xt");

  DIES_OF(SIGTERM) {
    QUEUE(3, TEE, .splice_fd_in = from.reader, .fd = to.writer, .len = 9);
    expect_pending();
    OK(raise(SIGTERM));
  }
}

TEST(epoll_ctl) {
  start_ring(0);
  int set = OK(epoll_create1(0));
  struct epoll_event event = {EPOLLOUT, {.u64 = 7}}, found;
  EXPECT_EQ(RUN(EPOLL_CTL, .fd = set, BYTES(&event, EPOLL_CTL_ADD), .off = make_pipe(0).writer), 0);
  EXPECT_EQ(epoll_wait(set, &found, 1, 0), 1);
  EXPECT_EQ(found.data.u64, 7);
}
