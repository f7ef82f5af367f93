/* Jobs that the kernel does in batches, with more than a batch to do. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include "tests/runner/network.h"
#include "tests/runner/proc.h"
#include "tests/test.h"

enum { MANY = 2500, SOME = 300 };

static void allow_many_files(void) {
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * MANY, 2 * MANY}));
}

/* An epoll whose item i watches `fd` through copies[i]. */
static int watch_copies(int fd, int copies[MANY]) {
  int epoll = OK(epoll_create1(0));
  for (int i = 0; i < MANY; i++) {
    copies[i] = OK(dup(fd));
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, copies[i], &(struct epoll_event){EPOLLIN, {.u32 = i}}));
    FAILS(epoll_ctl(epoll, EPOLL_CTL_ADD, copies[i / 2], &(struct epoll_event){0}), EEXIST);
  }
  return epoll;
}

TEST(epoll_reports_each_item_once) {
  static int copies[MANY], reports[MANY];
  static struct epoll_event events[2 * MANY];
  allow_many_files();
  int counter = OK(eventfd(1, 0)), epoll = watch_copies(counter, copies);
  for (int round = 1; round <= 2; round++) {
    EXPECT_EQ(epoll_wait(epoll, events, COUNT_OF(events), 0), MANY);
    for (int i = 0; i < MANY; i++) EXPECT_EQ(++reports[events[i].data.u32], round);
  }
  OK(eventfd_read(counter, &(eventfd_t){0}));
  EXPECT_EQ(epoll_wait(epoll, events, COUNT_OF(events), 0), 0);
  OK(close(epoll));
  OK(eventfd_write(counter, 1));
}

TEST(a_loop_of_epolls_is_found_among_many_items) {
  static int copies[MANY];
  allow_many_files();
  int outer = watch_copies(OK(eventfd(0, 0)), copies), inner = OK(epoll_create1(0));
  OK(epoll_ctl(outer, EPOLL_CTL_ADD, inner, &(struct epoll_event){EPOLLIN, {0}}));
  FAILS(epoll_ctl(inner, EPOLL_CTL_ADD, outer, &(struct epoll_event){EPOLLIN, {0}}), ELOOP);
}

TEST(poll_and_select_reach_the_last_descriptor) {
  static struct pollfd requests[MANY];
  allow_many_files();
  struct ends quiet = make_pipe(0), busy = make_pipe(0);
  for (int i = 0; i < MANY; i++) {
    requests[i] = (struct pollfd){OK(dup(i == MANY - 1 ? busy.reader : quiet.reader)), POLLIN, 0};
  }
  const pid_t writer = put_when_asleep(busy.writer, "x");
  EXPECT_EQ(poll(requests, MANY, -1), 1);
  EXPECT_EQ(requests[MANY - 1].revents, POLLIN);
  EXPECT_EXIT(writer, 0);

  static uint64_t set[2 * MANY / 64];
  const int last = requests[MANY - 1].fd;
  for (int i = 0; i < MANY; i++) set[requests[i].fd / 64] |= 1UL << requests[i].fd % 64;
  EXPECT_EQ(select(last + 1, (fd_set*)set, NULL, NULL, NULL), 1);
  EXPECT_EQ(set[last / 64], 1UL << last % 64);
}

static void expect_all_to_hang_up(int listener, const int clients[SOME]) {
  OK(close(listener));
  for (int i = 0; i < SOME; i++) {
    /* A poll on another core may see the error just before the hang-up, on Linux too. */
    while (!(await_events(clients[i], POLLHUP) & POLLHUP)) continue;
  }
}

TEST(a_closing_listener_refuses_all_its_clients) {
  int clients[SOME], listener = bound_socket(SOCK_STREAM, "server");
  allow_many_files();
  OK(listen(listener, SOME));
  for (int i = 0; i < SOME; i++) {
    OK(connect(clients[i] = OK(socket(AF_UNIX, SOCK_STREAM, 0)), ADDRESS("server")));
  }
  expect_all_to_hang_up(listener, clients);

  OK(listen(listener = loopback_socket(SOCK_STREAM), SOME));
  for (int i = 0; i < SOME; i++) clients[i] = connected_to(SOCK_STREAM, port_of(listener));
  expect_all_to_hang_up(listener, clients);
}

TEST(a_file_behind_many_messages_is_closed) {
  struct ends pair = make_socket_pair(SOCK_SEQPACKET), pipe = make_pipe(0);
  set_option(pair.writer, SOL_SOCKET, SO_SNDBUFFORCE, 8 * MIB);
  for (int i = 0; i < MANY; i++) PUT(pair.writer, "x");
  OK(send_descriptor(pair.writer, pipe.writer));
  OK(close(pipe.writer));
  OK(close(pair.reader));
  EXPECT_TEXT(take(pipe.reader, 1), "");
}

static void expect_one_read_to_take_all(struct ends ends) {
  const long size = 3 * MIB;
  char* bytes = memset(map_private(size), 'x', size);
  EXPECT_EQ(write(ends.writer, bytes, size), size);
  EXPECT_EQ(read(ends.reader, memset(bytes, 0, size), size), size);
  EXPECT_FILLED(bytes, size, 'x');
  EXPECT_EQ(write(ends.writer, bytes, size), size);
  OK(close(ends.reader));
  OK(close(ends.writer));
}

TEST(one_read_empties_a_large_buffer) {
  struct ends pipe = make_pipe(0), pair = make_socket_pair(SOCK_STREAM);
  OK(fcntl(pipe.writer, F_SETPIPE_SZ, 4 * MIB));
  expect_one_read_to_take_all(pipe);
  set_option(pair.writer, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
  expect_one_read_to_take_all(pair);
}

/* Each socket of a chain waits in a message at the next. The first has `fd`. Gives the last. */
static struct ends make_chain(int fd) {
  struct ends link = {.reader = fd, .writer = OK(dup(0))};
  for (int i = 0; i < SOME; i++) {
    struct ends next = make_socket_pair(SOCK_DGRAM);
    OK(send_descriptor(next.writer, link.reader));
    OK(close(link.reader));
    OK(close(link.writer));
    link = next;
  }
  return link;
}

TEST(a_dead_chain_is_collected_and_a_live_one_is_not) {
  struct ends kept = make_pipe(0), lost = make_pipe(0);
  struct ends live = make_chain(kept.writer), dead = make_chain(lost.writer);
  OK(send_descriptor(dead.writer, dead.reader));
  OK(close(dead.reader));
  OK(close(dead.writer));
  OK(close(OK(socket(AF_UNIX, SOCK_DGRAM, 0)))); /* Linux collects at a close */
  EXPECT_TEXT(take(lost.reader, 1), "");

  int fd = live.reader;
  for (int i = 0; i < SOME; i++) {
    int next = receive_descriptor(fd);
    OK(close(fd));
    fd = next;
  }
  PUT(fd, "x");
  EXPECT_TEXT(take(kept.reader, 1), "x");
}

TEST(every_socket_is_listed) {
  allow_many_files();
  for (int i = 0; i < SOME; i++) {
    struct sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "listed-%d", i);
    OK(bind(OK(socket(AF_UNIX, SOCK_DGRAM, 0)), (struct sockaddr*)&address, sizeof address));
  }
  int count = 0;
  FILE* table = open_stream("/proc/net/unix");
  for (char line[256]; fgets(line, sizeof line, table);) count += strstr(line, "listed-") != NULL;
  EXPECT_EQ(count, SOME);
}
