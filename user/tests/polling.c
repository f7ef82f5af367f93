/* poll, select, epoll and eventfd. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include "tests/test.h"

enum { DELAY_MILLISECONDS = 20, DELAY = DELAY_MILLISECONDS * MILLISECOND };

TEST(pipe_events) {
  struct ends pipe = make_pipe(0);
  EXPECT_EQ(ready_events(pipe.reader), 0);
  EXPECT_EQ(ready_events(pipe.writer), POLLOUT);
  fill(pipe.writer);
  EXPECT_EQ(ready_events(pipe.reader), POLLIN);
  EXPECT_EQ(ready_events(pipe.writer), 0);
  OK(close(pipe.writer));
  EXPECT_EQ(ready_events(pipe.reader), POLLIN | POLLHUP);
  pipe = make_pipe(0);
  OK(close(pipe.reader));
  EXPECT_EQ(ready_events(pipe.writer), POLLOUT | POLLERR);
}

TEST(other_events) {
  EXPECT_EQ(ready_events(open_with("file", "")), POLLIN | POLLOUT);
  EXPECT_EQ(ready_events(CLOSED_FD), POLLNVAL);
  EXPECT_EQ(ready_events(-1), 0);
  FAILS(poll((struct pollfd*)map_private(PAGE), INT_MAX, 0), EINVAL);
}

TEST(poll_waits_for_one_of_many) {
  enum { PIPES = 200 };
  struct pollfd requests[PIPES];
  struct ends pipe;
  for (int index = 0; index < PIPES; index++) {
    pipe = make_pipe(0);
    requests[index] = (struct pollfd){.fd = pipe.reader, .events = POLLIN, .revents = -1};
  }
  EXPECT_TAKES(DELAY, EXPECT_EQ(poll(requests, PIPES, DELAY_MILLISECONDS), 0));
  pid_t writer = put_when_asleep(pipe.writer, "x");
  EXPECT_EQ(poll(requests, PIPES, -1), 1);
  EXPECT_EQ(requests[0].revents, 0);
  EXPECT_EQ(requests[PIPES - 1].revents, POLLIN);
  EXPECT_EXIT(writer, 0);
}

static fd_set* set_of(fd_set* set, int first, int second) {
  FD_ZERO(set);
  FD_SET(first, set);
  FD_SET(second, set);
  return set;
}

TEST(select) {
  struct ends idle = make_pipe(0);
  struct ends pipe = make_pipe(0);
  fd_set set;
  struct timeval limit = {.tv_usec = DELAY / 1000};
  EXPECT_EQ(syscall(SYS_select, 20, set_of(&set, idle.reader, pipe.reader), NULL, NULL, &limit), 0);
  EXPECT(!timerisset(&limit) && !FD_ISSET(pipe.reader, &set));
  pid_t writer = put_when_asleep(pipe.writer, "x");
  EXPECT_EQ(select(20, set_of(&set, idle.reader, pipe.reader), NULL, NULL, NULL), 1);
  EXPECT(FD_ISSET(pipe.reader, &set) && !FD_ISSET(idle.reader, &set));
  EXPECT_EQ(select(20, NULL, set_of(&set, idle.writer, pipe.writer), NULL, NULL), 2);
  FAILS(select(20, set_of(&set, idle.reader, 19), NULL, NULL, NULL), EBADF);
  FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
  EXPECT_EXIT(writer, 0);
}

TEST(mask_applies_only_while_waiting) {
  const sigset_t none = {0};
  count_signal(SIGUSR1, 0);
  block(SIGUSR1);
  raise(SIGUSR1);
  FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
  raise(SIGUSR1);
  FAILS(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
  raise(SIGUSR1);
  FAILS(epoll_pwait(OK(epoll_create1(0)), &(struct epoll_event){0}, 1, -1, &none), EINTR);
  EXPECT_EQ(deliveries[SIGUSR1], 3);
  EXPECT(is_blocked(SIGUSR1));
}

static int control(int epoll, int operation, int fd, uint32_t events) {
  return epoll_ctl(epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int watch(int fd, uint32_t events) {
  int epoll = OK(epoll_create1(0));
  OK(control(epoll, EPOLL_CTL_ADD, fd, events));
  return epoll;
}

/* The descriptor that epoll reports, or -1. */
static int next_ready(int epoll, int timeout) {
  struct epoll_event event;
  return OK(epoll_wait(epoll, &event, 1, timeout)) ? event.data.fd : -1;
}

TEST(epoll_level_edge_and_one_shot) {
  struct ends pipe = make_pipe(0);
  int level = watch(pipe.reader, EPOLLIN);
  int edge = watch(pipe.reader, EPOLLIN | EPOLLET);
  int once = watch(pipe.reader, EPOLLIN | EPOLLONESHOT);
  EXPECT_TAKES(DELAY, EXPECT_EQ(next_ready(level, DELAY_MILLISECONDS), -1));
  for (int round = 0; round < 2; round++) {
    PUT(pipe.writer, "x");
    EXPECT_EQ(next_ready(level, 0), pipe.reader);
    EXPECT_EQ(next_ready(level, 0), pipe.reader);
    EXPECT_EQ(next_ready(edge, 0), pipe.reader);
    EXPECT_EQ(next_ready(edge, 0), -1);
    EXPECT_EQ(next_ready(once, 0), round == 0 ? pipe.reader : -1);
  }
  OK(control(once, EPOLL_CTL_MOD, pipe.reader, EPOLLIN));
  EXPECT_EQ(next_ready(once, 0), pipe.reader);
  take(pipe.reader, 10);
  EXPECT_EQ(next_ready(level, 0), -1);
}

TEST(epoll_takes_turns) {
  int first = make_pipe(0).writer;
  int second = make_pipe(0).writer;
  int epoll = watch(first, EPOLLOUT);
  OK(control(epoll, EPOLL_CTL_ADD, second, EPOLLOUT));
  int reported = next_ready(epoll, 0);
  EXPECT_EQ(next_ready(epoll, 0), first + second - reported);
}

TEST(epoll_reports_in_order_of_arrival) {
  enum { COUNTERS = 40, STRIDE = 7 };
  int epoll = OK(epoll_create1(0)), first = epoll + 1;
  for (int i = 0; i < COUNTERS; i++) OK(control(epoll, EPOLL_CTL_ADD, OK(eventfd(0, 0)), EPOLLIN));
  for (int i = 0; i < COUNTERS; i++) OK(eventfd_write(first + i * STRIDE % COUNTERS, 1));
  for (int i = 0; i < 2 * COUNTERS; i++)
    EXPECT_EQ(next_ready(epoll, 0), first + i * STRIDE % COUNTERS);

  for (int i = 1; i < COUNTERS; i++) OK(control(epoll, EPOLL_CTL_DEL, first + i, 0));
  OK(control(epoll, EPOLL_CTL_ADD, first + 1, EPOLLIN));
  for (int i = 0; i < 4; i++) EXPECT_EQ(next_ready(epoll, 0), first + i % 2);
}

TEST(epoll_rearms_an_edge_that_is_asked_for_again) {
  int counter = OK(eventfd(1, 0)), epoll = watch(counter, EPOLLIN | EPOLLET);
  EXPECT_EQ(next_ready(epoll, 0), counter);
  EXPECT_EQ(next_ready(epoll, 0), -1);
  OK(control(epoll, EPOLL_CTL_MOD, counter, EPOLLIN | EPOLLET));
  EXPECT_EQ(next_ready(epoll, 0), counter);
}

static int common_epoll;
static atomic_int reports[64];

/* Any thread may collect an item's one report, and its owner waits until one has. */
static void watch_own_counters(int index) {
  for (int round = 1; round <= 500; round++) {
    int counter = OK(eventfd(round % 2, 0));
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.u32 = index}};
    OK(epoll_ctl(common_epoll, EPOLL_CTL_ADD, counter, &event));
    if (round % 2 == 0) OK(eventfd_write(counter, 1));
    while (reports[index] < round) {
      if (OK(epoll_wait(common_epoll, &event, 1, 0))) reports[event.data.u32]++;
      sched_yield();
    }
    EXPECT_EQ(reports[index], round);
    if (round % 3 == 0) OK(epoll_ctl(common_epoll, EPOLL_CTL_DEL, counter, NULL));
    OK(close(counter));
  }
}

TEST(epoll_reports_one_shot_once_among_threads) {
  common_epoll = OK(epoll_create1(0));
  run_threads(4, watch_own_counters);
  EXPECT_EQ(next_ready(common_epoll, 0), -1);
}

TEST(epoll_forgets_at_last_close) {
  int writer = make_pipe(0).writer;
  int epoll = watch(writer, EPOLLOUT);
  int copy = OK(dup(writer));
  OK(close(writer));
  EXPECT_EQ(next_ready(epoll, 0), writer);
  OK(close(copy));
  EXPECT_EQ(next_ready(epoll, 0), -1);
}

TEST(epoll_nests) {
  struct ends pipe = make_pipe(0);
  int inner = watch(pipe.reader, EPOLLIN);
  int outer = watch(inner, EPOLLIN);
  pid_t writer = put_when_asleep(pipe.writer, "x");
  EXPECT_EQ(next_ready(outer, -1), inner);
  EXPECT_EQ(ready_events(outer), POLLIN);
  FAILS(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
  EXPECT_EXIT(writer, 0);
}

TEST(epoll_errors) {
  struct ends pipe = make_pipe(0);
  int epoll = watch(pipe.reader, EPOLLIN);
  FAILS(control(epoll, EPOLL_CTL_ADD, pipe.reader, EPOLLIN), EEXIST);
  FAILS(control(epoll, EPOLL_CTL_MOD, pipe.writer, EPOLLIN), ENOENT);
  FAILS(control(epoll, EPOLL_CTL_DEL, pipe.writer, 0), ENOENT);
  FAILS(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN), EINVAL);
  FAILS(control(epoll, EPOLL_CTL_ADD, CLOSED_FD, EPOLLIN), EBADF);
  FAILS(control(epoll, EPOLL_CTL_ADD, open_with("file", ""), EPOLLIN), EPERM);
  FAILS(control(pipe.reader, EPOLL_CTL_ADD, pipe.writer, EPOLLIN), EINVAL);
  FAILS(epoll_wait(epoll, &(struct epoll_event){0}, 0, 0), EINVAL);
  FAILS(epoll_create1(1), EINVAL);
}

TEST(eventfd) {
  eventfd_t value;
  int fd = OK(eventfd(2, EFD_NONBLOCK));
  OK(eventfd_write(fd, 3));
  OK(eventfd_read(fd, &value));
  EXPECT_EQ(value, 5);
  FAILS(eventfd_read(fd, &value), EAGAIN);
  FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
  OK(eventfd_write(fd, UINT64_MAX - 1));
  FAILS(eventfd_write(fd, 1), EAGAIN);
  EXPECT_EQ(ready_events(fd), POLLIN);
  FAILS(read(fd, &value, 4), EINVAL);
  OK(eventfd_read(OK(eventfd(2, EFD_SEMAPHORE)), &value));
  EXPECT_EQ(value, 1);
}
