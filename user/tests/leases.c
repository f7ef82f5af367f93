/* Leases on files. */
#include "tests/runner/proc.h"
#include "tests/test.h"

static int leased(int flags, int type) {
  make_file("a", "text");
  int fd = OK(open("a", flags));
  count_signal(SIGIO, SA_RESTART);
  OK(fcntl(fd, F_SETLEASE, type));
  EXPECT_EQ(fcntl(fd, F_GETLEASE), type);
  return fd;
}

TEST(other_open_files_are_in_the_way) {
  make_file("a", "");
  OK(link("a", "b"));
  int fd = OK(open("a", O_RDONLY)), other = OK(open("b", O_WRONLY));
  FAILS(fcntl(fd, F_SETLEASE, F_RDLCK), EAGAIN);
  FAILS(fcntl(other, F_SETLEASE, F_RDLCK), EAGAIN);
  OK(close(other));
  other = OK(open("a", O_RDONLY));
  FAILS(fcntl(fd, F_SETLEASE, F_WRLCK), EAGAIN);
  OK(fcntl(fd, F_SETLEASE, F_RDLCK));
  OK(fcntl(other, F_SETLEASE, F_RDLCK));
  OK(close(other));
  OK(open("a", O_PATH));
  OK(dup(fd));
  OK(fcntl(fd, F_SETLEASE, F_WRLCK));
}

TEST(errors) {
  int fd = open_with("a", "");
  EXPECT_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
  FAILS(fcntl(fd, F_SETLEASE, F_UNLCK), EAGAIN);
  FAILS(fcntl(fd, F_SETLEASE, 9), EINVAL);
  FAILS(fcntl(OK(open(".", O_RDONLY)), F_SETLEASE, F_RDLCK), EINVAL);
  FAILS(fcntl(make_pipe(0).reader, F_SETLEASE, F_RDLCK), EINVAL);
  WITH_SETTING("/proc/sys/fs/leases-enable", "0") { FAILS(fcntl(fd, F_SETLEASE, F_WRLCK), EINVAL); }
  become(USER);
  FAILS(fcntl(fd, F_SETLEASE, F_WRLCK), EACCES);
}

TEST(a_reader_waits_for_a_downgrade) {
  int fd = leased(O_RDONLY, F_WRLCK);
  CHILD(child) { OK(open("a", O_RDONLY)); }
  await_count(&deliveries[SIGIO], 1);
  await_state(child, 'S');
  EXPECT_EQ(fcntl(fd, F_GETLEASE), F_RDLCK);
  OK(fcntl(fd, F_SETLEASE, F_RDLCK));
  EXPECT_EXIT(child, 0);
  OK(open("a", O_RDONLY | O_NONBLOCK));
  EXPECT_EQ(deliveries[SIGIO], 1);
}

TEST(a_writer_waits_for_the_release) {
  int fd = leased(O_RDONLY, F_RDLCK);
  CHILD(child) { OK(open("a", O_WRONLY | O_TRUNC)); }
  await_count(&deliveries[SIGIO], 1);
  await_state(child, 'S');
  EXPECT_EQ(fcntl(fd, F_GETLEASE), F_UNLCK);
  EXPECT_TEXT(take(fd, 9), "text");
  OK(fcntl(fd, F_SETLEASE, F_UNLCK));
  EXPECT_EXIT(child, 0);
  EXPECT_EQ(fcntl(fd, F_GETOWN), 0);
}

TEST(truncation_waits_for_the_last_close) {
  int fd = leased(O_RDWR, F_WRLCK);
  CHILD(child) {
    OK(close(fd));
    OK(truncate("a", 0));
  }
  await_count(&deliveries[SIGIO], 1);
  await_state(child, 'S');
  EXPECT_EQ(FSTAT(fd).st_size, 4);
  OK(close(fd));
  EXPECT_EXIT(child, 0);
}

TEST(the_signal_names_the_descriptor) {
  int fd = leased(O_RDONLY, F_RDLCK);
  count_signal(SIGRTMIN, 0);
  OK(fcntl(fd, F_SETSIG, SIGRTMIN));
  EXPECT(strstr(contents("/proc/locks"), FORMAT("LEASE  ACTIVE    READ %d ", getpid())));
  FAILS(open("a", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
  FAILS(open("a", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
  EXPECT_EQ(deliveries[SIGRTMIN], 1);
  EXPECT_EQ(last_delivery.si_code, POLL_MSG);
  EXPECT_EQ(last_delivery.si_band, POLLIN | POLLRDNORM | POLLMSG);
  EXPECT_EQ(last_delivery.si_fd, fd);
  EXPECT(strstr(contents(FORMAT("/proc/self/fdinfo/%d", fd)), "LEASE  BREAKING  UNLCK "));
}

TEST(a_signal_ends_the_wait) {
  leased(O_RDONLY, F_RDLCK);
  IN_CHILD {
    keep_interrupting(0);
    FAILS(open("a", O_WRONLY), EINTR);
  }
}

TEST(a_lease_is_broken_by_force) {
  int fd = leased(O_RDONLY, F_RDLCK);
  WITH_SETTING("/proc/sys/fs/lease-break-time", "1") {
    EXPECT_TAKES(SECOND / 2, OK(open("a", O_WRONLY)));
  }
  FAILS(fcntl(fd, F_SETLEASE, F_UNLCK), EAGAIN);
}
