/* The limits on nested epolls, and what /proc says of the files that exist to be polled. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "tests/test.h"

static int watch(int epoll, int fd) {
  return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.u64 = 0xab}});
}

/* A new epoll that watches `fd` through so many descriptors. */
static int watcher_of(int fd, int times) {
  int epoll = OK(epoll_create1(0));
  while (times--) OK(watch(epoll, OK(dup(fd))));
  return epoll;
}

TEST(paths_from_a_file_are_few) {
  int counter = OK(eventfd(0, 0));
  int middle = watcher_of(watcher_of(counter, 10), 5);
  int top = watcher_of(middle, 2);
  FAILS(watch(top, middle), EINVAL);
  OK(eventfd_write(counter, 1));
  EXPECT_EQ(epoll_wait(top, (struct epoll_event[4]){0}, 4, 0), 2);
}

TEST(a_file_cannot_join_below_many_paths) {
  int bottom = OK(epoll_create1(0)), counter = OK(eventfd(0, 0));
  int top = watcher_of(watcher_of(bottom, 11), 10);
  FAILS(watch(bottom, counter), EINVAL);
  OK(close(top));
  OK(watch(bottom, counter));
}

TEST(chains_are_short_and_open) {
  int bottom = OK(epoll_create1(0)), top = bottom;
  for (int level = 1; level < 5; level++) top = watcher_of(top, 1);
  FAILS(watch(OK(epoll_create1(0)), top), ELOOP);
  FAILS(watch(bottom, top), ELOOP);
}

TEST(an_unpollable_file_is_refused_first) {
  int null = OK(open("/dev/null", O_RDONLY));
  FAILS(epoll_ctl(OK(epoll_create1(0)), EPOLL_CTL_DEL, null, NULL), EPERM);
  FAILS(watch(make_pipe(0).reader, null), EPERM);
}

static bool details_have(int fd, const char* text) {
  return strstr(contents(FORMAT("/proc/self/fdinfo/%d", fd)), text);
}

TEST(details_in_proc) {
  int counter = OK(eventfd(26, 0)), epoll = OK(epoll_create1(0));
  EXPECT(details_have(counter, "eventfd-count:               1a\n"));
  OK(watch(epoll, counter));
  EXPECT(details_have(epoll, FORMAT("tfd: %8d events:       19 data: %16x ", counter, 0xab)));
  int timer = OK(timerfd_create(CLOCK_MONOTONIC, 0));
  OK(timerfd_settime(timer, 0, &(struct itimerspec){{7, 5}, {1000, 0}}, NULL));
  EXPECT(details_have(timer, "clockid: 1\nticks: 0\nsettime flags: 00\n"));
  EXPECT(details_have(timer, "it_interval: (7, 5)\n"));
}
