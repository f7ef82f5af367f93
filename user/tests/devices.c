/* The random devices, and what /dev/null and its kin do beyond reading and writing. */
#include <sys/epoll.h>

#include <linux/random.h>

#include "tests/test.h"

static const char* const random_devices[] = {"/dev/random", "/dev/urandom"};

TEST(random_takes_writes) {
  for (int index = 0; index < COUNT_OF(random_devices); index++) {
    const int fd = OK(open(random_devices[index], O_RDWR));
    char bytes[2][32];
    for (int round = 0; round < 2; round++) {
      PUT(fd, "the same seed");
      EXPECT_EQ(read(fd, bytes[round], sizeof *bytes), sizeof *bytes);
    }
    EXPECT_NE(memcmp(bytes[0], bytes[1], sizeof *bytes), 0);
    FAILS(write(fd, free_range(PAGE), 1), EFAULT);
    EXPECT_EQ(write(fd, before_hole(PAGE), 2 * PAGE), PAGE);
  }
}

TEST(random_requests) {
  const int fd = OK(open("/dev/random", O_RDONLY));
  int bits = 0;
  int entropy[] = {64, 8, 1, 2};
  OK(ioctl(fd, RNDADDENTROPY, entropy));
  OK(ioctl(fd, RNDADDTOENTCNT, entropy));
  OK(ioctl(fd, RNDRESEEDCRNG));
  OK(ioctl(fd, RNDZAPENTCNT));
  OK(ioctl(fd, RNDGETENTCNT, &bits));
  EXPECT_EQ(bits, 256);
  FAILS(ioctl(fd, RNDADDTOENTCNT, &(int){-1}), EINVAL);
  FAILS(ioctl(fd, RNDADDENTROPY, memcpy(before_hole(12), entropy, 12)), EFAULT);
  FAILS(ioctl(fd, RNDGETENTCNT, NULL), EFAULT);
  FAILS(ioctl(fd, TIOCGWINSZ, entropy), EINVAL);
  become(USER);
  OK(ioctl(fd, RNDGETENTCNT, &bits));
  FAILS(ioctl(fd, RNDADDENTROPY, NULL), EPERM);
  FAILS(ioctl(fd, RNDCLEARPOOL), EPERM);
  FAILS(ioctl(fd, RNDRESEEDCRNG), EPERM);
}

TEST(only_random_can_be_watched) {
  const int watcher = OK(epoll_create1(0));
  struct epoll_event event = {.events = EPOLLIN};
  const int fd = OK(open("/dev/random", O_RDWR));
  EXPECT_EQ(ready_events(fd), POLLIN);
  OK(epoll_ctl(watcher, EPOLL_CTL_ADD, fd, &event));
  EXPECT_EQ(epoll_wait(watcher, &event, 1, 0), 1);
  FAILS(epoll_ctl(watcher, EPOLL_CTL_ADD, OK(open("/dev/urandom", O_RDWR)), &event), EPERM);
  FAILS(epoll_ctl(watcher, EPOLL_CTL_ADD, OK(open("/dev/null", O_RDWR)), &event), EPERM);
}

TEST(bad_buffers) {
  char* hole = free_range(PAGE);
  EXPECT_EQ(write(OK(open("/dev/null", O_WRONLY)), hole, 10), 10);
  FAILS(write(OK(open("/dev/full", O_WRONLY)), hole, 10), ENOSPC);
  const int zero = OK(open("/dev/zero", O_RDONLY));
  FAILS(read(zero, hole, 10), EFAULT);
  EXPECT_EQ(read(zero, before_hole(PAGE), 2 * PAGE), PAGE);
  FAILS(ioctl(zero, RNDGETENTCNT, &(int){0}), ENOTTY);
}
