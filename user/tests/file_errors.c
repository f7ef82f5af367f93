/* Which error a file call gives when several apply, and what its rarer flags and requests do. */
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "tests/test.h"

#include <linux/fs.h>

TEST(descriptor_before_buffer) {
  struct ends pipe = make_pipe(0);
  const struct iovec* nowhere = (struct iovec*)free_range(PAGE);
  FAILS(readv(CLOSED_FD, nowhere, 1), EBADF);
  FAILS(writev(pipe.reader, nowhere, 1), EBADF);
  FAILS(preadv(pipe.reader, nowhere, 1, 0), ESPIPE);
  FAILS(syscall(SYS_pread64, CLOSED_FD, KERNEL_ADDRESS, 1, 0), EBADF);
  FAILS(syscall(SYS_pread64, CLOSED_FD, KERNEL_ADDRESS, 1, -1L), EINVAL);
  FAILS(syscall(SYS_read, OK(epoll_create1(0)), KERNEL_ADDRESS, 1), EINVAL);
  FAILS(fallocate(pipe.reader, 0x1000, 0, 1), EOPNOTSUPP);
}

TEST(long_name_is_found_at_its_lookup) {
  const char* name = repeated('n', NAME_MAX + 1);
  make_file("file", "");
  FAILS(rename("missing", name), ENOENT);
  FAILS(rename(name, "missing/file"), ENOENT);
  FAILS(rename(name, "."), EBUSY);
  FAILS(rename("file", name), ENAMETOOLONG);
  FAILS(rename(name, "file"), ENAMETOOLONG);
  FAILS(link("file", name), ENAMETOOLONG);
  FAILS(open(name, O_CREAT | O_EXCL, 0), ENAMETOOLONG);
  FAILS(unlink(name), ENAMETOOLONG);
}

TEST(open) {
  FAILS(syscall(SYS_open, NULL, O_CREAT | O_DIRECTORY, 0), EINVAL);
  FAILS(open(".", O_DIRECT), EINVAL);
  set_limit(RLIMIT_NOFILE, 3);
  FAILS(open("missing", O_RDONLY), EMFILE);
  FAILS(open("", O_RDONLY), ENOENT);
}

TEST(attribute_before_path) {
  FAILS(setxattr("missing", "", "", 0, 0), ERANGE);
  FAILS(setxattr("missing", "user.a", free_range(PAGE), 1, 0), EFAULT);
  FAILS(removexattr("missing", ""), ERANGE);
}

TEST(statx_without_a_mask) {
  make_file("file", "four");
  struct statx status;
  OK(syscall(SYS_statx, AT_FDCWD, "file", 0, 0, &status));
  EXPECT_EQ(status.stx_mask & (STATX_SIZE | STATX_NLINK), STATX_SIZE | STATX_NLINK);
  EXPECT_EQ(status.stx_size, 4);
  EXPECT_EQ(status.stx_nlink, 1);
}

TEST(umask_does_not_save_the_set_group_id_bit) {
  OK(chown(".", 0, OTHER_GROUP));
  OK(chmod(".", 02777));
  become(USER);
  umask(010);
  EXPECT_EQ(FSTAT(OK(creat("file", 02777))).st_mode, S_IFREG | 0767);
}

TEST(a_stranger_who_writes_clears_the_set_group_id_bit) {
  int fd = open_with("file", "");
  OK(fchmod(fd, 02666));
  become(USER);
  PUT(fd, "x");
  EXPECT_EQ(FSTAT(fd).st_mode, S_IFREG | 0666);
}

TEST(write_without_appending) {
  enum { NO_APPEND = 0x20 };
  make_file("file", "abc");
  int fd = OK(open("file", O_WRONLY | O_APPEND));
  EXPECT_EQ(syscall(SYS_pwritev2, fd, &(struct iovec){"X", 1}, 1, 1L, 0L, NO_APPEND), 1);
  EXPECT_TEXT(contents("file"), "aXc");
}

TEST(memfd_that_is_never_executable) {
  enum { NOEXEC_SEAL = 8, SEAL_EXEC = 0x20 };
  int fd = OK(memfd_create("name", NOEXEC_SEAL));
  EXPECT_EQ(FSTAT(fd).st_mode, S_IFREG | 0666);
  EXPECT_EQ(fcntl(fd, F_GET_SEALS), SEAL_EXEC);
  FAILS(fchmod(fd, 0777), EPERM);
}

TEST(open_file_finds_its_own_lock) {
  int fd = open_with("file", "");
  OK(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 3, .l_len = 2}));
  struct flock own = {.l_type = F_UNLCK};
  OK(fcntl(fd, F_OFD_GETLK, &own));
  EXPECT_EQ(own.l_type, F_RDLCK);
  EXPECT_EQ(own.l_start, 3);
}

TEST(flags_that_a_file_cannot_have) {
  int fd = open_with("file", "");
  OK(fcntl(fd, F_SETFL, O_ASYNC));
  EXPECT_EQ(fcntl(fd, F_GETFL) & O_ASYNC, 0);
  FAILS(ioctl(fd, FIOASYNC, &(int){1}), ENOTTY);
  FAILS(fcntl(make_socket_pair(SOCK_STREAM).reader, F_SETFL, O_DIRECT), EINVAL);
}

TEST(storage_requests) {
  int fd = open_with("file", "x"), block = 0;
  long used = 0;
  OK(ioctl(fd, FIGETBSZ, &block));
  EXPECT_EQ(block, PAGE);
  int memory = OK(memfd_create("name", 0));
  PUT(memory, "x");
  OK(ioctl(memory, FIOQSIZE, &used));
  EXPECT_EQ(used, PAGE);
  FAILS(ioctl(fd, FICLONE, open_with("other", "y")), EOPNOTSUPP);
  FAILS(ioctl(fd, FICLONE, make_pipe(0).reader), EXDEV);
}

TEST(chosen_signal_for_input) {
  struct ends pipe = make_pipe(0);
  FAILS(fcntl(pipe.reader, F_SETOWN, -0x3ffff0), ESRCH);
  FAILS(fcntl(pipe.reader, F_SETSIG, 65), EINVAL);
  OK(fcntl(pipe.reader, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
  OK(fcntl(pipe.reader, F_SETSIG, SIGRTMIN));
  EXPECT_EQ(fcntl(pipe.reader, F_GETSIG), SIGRTMIN);
  OK(fcntl(pipe.reader, F_SETFL, O_ASYNC));
  count_signal(SIGRTMIN, 0);
  PUT(pipe.writer, "x");
  EXPECT_EQ(deliveries[SIGRTMIN], 1);
  EXPECT_EQ(last_delivery.si_code, POLL_IN);
  EXPECT_EQ(last_delivery.si_fd, pipe.reader);
}
