/* Asking what two processes share, with kcmp, and taking a descriptor from one, with pidfd_getfd.
 */
#include <sys/epoll.h>

#include <linux/kcmp.h>
#include <sched.h>

#include "tests/runner/proc.h"
#include "tests/test.h"

#define COMPARE_WITH(other, kind, own_fd, other_fd) \
  syscall(SYS_kcmp, getpid(), other, kind, own_fd, other_fd)

static pid_t start_clone(int flags) {
  pid_t child = (pid_t)OK(syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0));
  if (is_child(child)) sleep_for_ever();
  return child;
}

TEST(resources) {
  pid_t plain = start_clone(0), close = start_clone(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM);
  const int kinds[] = {KCMP_FILES, KCMP_FS, KCMP_SYSVSEM, KCMP_VM, KCMP_SIGHAND};
  for (int index = 0; index < COUNT_OF(kinds); index++) {
    int kind = kinds[index];
    EXPECT_EQ(COMPARE_WITH(getpid(), kind, 0, 0), 0);
    EXPECT_EQ(OK(COMPARE_WITH(close, kind, 0, 0)) == 0, index < 3);
    EXPECT_EQ(COMPARE_WITH(plain, kind, 0, 0) + syscall(SYS_kcmp, plain, getpid(), kind, 0, 0), 3);
  }
  FAILS(COMPARE_WITH(plain, KCMP_TYPES, 0, 0), EINVAL);
  FAILS(COMPARE_WITH(0, KCMP_VM, 0, 0), ESRCH);
  become(USER);
  FAILS(COMPARE_WITH(plain, KCMP_VM, 0, 0), EPERM);
}

TEST(files) {
  struct ends pipe = make_pipe(0);
  int epoll = OK(epoll_create1(0));
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pipe.reader, &(struct epoll_event){0}));
  pid_t child = start_clone(0);
  int copy = OK(dup(pipe.reader));
  EXPECT_EQ(COMPARE_WITH(child, KCMP_FILE, copy, pipe.reader), 0);
  EXPECT_GT(COMPARE_WITH(child, KCMP_FILE, copy, pipe.writer), 0);
  FAILS(COMPARE_WITH(child, KCMP_FILE, copy, copy), EBADF);

  struct kcmp_epoll_slot slot = {epoll, pipe.reader, 0};
  EXPECT_EQ(COMPARE_WITH(child, KCMP_EPOLL_TFD, copy, &slot), 0);
  EXPECT_GT(COMPARE_WITH(child, KCMP_EPOLL_TFD, pipe.writer, &slot), 0);
  slot.toff = 1;
  FAILS(COMPARE_WITH(child, KCMP_EPOLL_TFD, copy, &slot), ENOENT);
}

TEST(taking_a_descriptor) {
  int fd = open_with("file", "abcd");
  pid_t child = start_clone(0);
  OK(close(fd));
  int handle = (int)OK(syscall(SYS_pidfd_open, child, 0));
  EXPECT_EQ(number_after(FORMAT("/proc/self/fdinfo/%d", handle), "Pid:"), child);
  int first = (int)OK(syscall(SYS_pidfd_getfd, handle, fd, 0));
  EXPECT_EQ(fcntl(first, F_GETFD), FD_CLOEXEC);
  EXPECT_TEXT(take(first, 2), "ab");
  EXPECT_TEXT(take((int)OK(syscall(SYS_pidfd_getfd, handle, fd, 0)), 2), "cd");
  FAILS(syscall(SYS_pidfd_getfd, handle, fd, 1), EINVAL);
  FAILS(syscall(SYS_pidfd_getfd, handle, CLOSED_FD, 0), EBADF);
  FAILS(syscall(SYS_pidfd_getfd, first, fd, 0), EBADF);
  IN_CHILD {
    become(USER);
    FAILS(syscall(SYS_pidfd_getfd, handle, fd, 0), EPERM);
  }
  kill_and_reap(child);
  FAILS(syscall(SYS_pidfd_getfd, handle, fd, 0), ESRCH);
}
