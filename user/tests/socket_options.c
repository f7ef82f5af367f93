/* The options, flags, control messages and requests of sockets. */
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/select.h>

#include <linux/errqueue.h>

#include "tests/runner/network.h"
#include "tests/test.h"

struct letter {
  struct msghdr header;
  struct iovec piece;
  struct sockaddr_in name;
  struct cmsghdr control[16];
  char text[16];
};

static struct letter* receive(int fd, int flags) {
  static struct letter letter;
  letter = (struct letter){.header = {.msg_name = &letter.name,
                                      .msg_namelen = sizeof letter.name,
                                      .msg_iov = &letter.piece,
                                      .msg_iovlen = 1,
                                      .msg_control = letter.control,
                                      .msg_controllen = sizeof letter.control},
                           .piece = {letter.text, sizeof letter.text - 1}};
  OK(recvmsg(fd, &letter.header, flags));
  return &letter;
}

static void* control_in(struct letter* letter, int level, int type) {
  for (size_t at = 0; at < letter->header.msg_controllen;) {
    struct cmsghdr* control = (struct cmsghdr*)((char*)letter->control + at);
    if (control->cmsg_level == level && control->cmsg_type == type) return CMSG_DATA(control);
    at += CMSG_ALIGN(control->cmsg_len);
  }
  FAIL("no control message %d of level %d", type, level);
}

static long send_with(int fd, int type, const void* data, size_t size) {
  struct cmsghdr control[2] = {
      {.cmsg_len = CMSG_LEN(size), .cmsg_level = IPPROTO_IP, .cmsg_type = type}};
  memcpy(CMSG_DATA(control), data, size);
  const struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
  return sendmsg(fd, &message, 0);
}

static struct ends make_udp_pair(void) {
  int server = loopback_socket(SOCK_DGRAM);
  return (struct ends){.reader = server, .writer = connected_to(SOCK_DGRAM, port_of(server))};
}

static int answer_to(int fd, int request) {
  int answer;
  OK(ioctl(fd, request, &answer));
  return answer;
}

TEST(udp_joins_sends) {
  struct ends ends = make_udp_pair();
  OK(send(ends.writer, "head", 4, MSG_MORE));
  EXPECT_EQ(ready_events(ends.reader), POLLOUT);
  PUT(ends.writer, "body");
  EXPECT_TEXT(take(ends.reader, 20), "headbody");

  set_option(ends.writer, IPPROTO_UDP, UDP_CORK, 1);
  PUT(ends.writer, "lost");
  FAILS(write(ends.writer, map_private(MIB), 65505), EMSGSIZE);
  PUT(ends.writer, "a");
  PUT(ends.writer, "b");
  set_option(ends.writer, IPPROTO_UDP, UDP_CORK, 0);
  EXPECT_TEXT(take(ends.reader, 20), "ab");
}

TEST(datagram_shows_its_header) {
  struct ends ends = make_udp_pair();
  set_option(ends.reader, IPPROTO_IP, IP_PKTINFO, 1);
  set_option(ends.reader, IPPROTO_IP, IP_RECVTTL, 1);
  set_option(ends.reader, IPPROTO_IP, IP_RECVTOS, 1);
  set_option(ends.writer, IPPROTO_IP, IP_TOS, 0x10);
  OK(send_with(ends.writer, IP_TTL, &(int){7}, sizeof(int)));
  struct letter* letter = receive(ends.reader, 0);
  EXPECT_EQ(*(int*)control_in(letter, IPPROTO_IP, IP_TTL), 7);
  EXPECT_EQ(*(char*)control_in(letter, IPPROTO_IP, IP_TOS), 0x10);
  struct in_pktinfo* info = control_in(letter, IPPROTO_IP, IP_PKTINFO);
  EXPECT_EQ(info->ipi_ifindex, 1);
  EXPECT_TEXT(inet_ntoa(info->ipi_addr), "127.0.0.1");

  OK(send_with(ends.writer, IP_TOS, &(char){8}, 1));
  EXPECT_EQ(*(char*)control_in(receive(ends.reader, 0), IPPROTO_IP, IP_TOS), 8);
  const struct in_pktinfo source = {.ipi_spec_dst = {inet_addr("127.0.0.9")}};
  OK(send_with(ends.writer, IP_PKTINFO, &source, sizeof source));
  EXPECT_TEXT(inet_ntoa(receive(ends.reader, 0)->name.sin_addr), "127.0.0.9");
  FAILS(send_with(ends.writer, IP_TTL, &(int){0}, sizeof(int)), EINVAL);
  FAILS(send_with(ends.writer, 99, &(int){1}, sizeof(int)), EINVAL);
}

TEST(datagram_shows_its_arrival) {
  struct ends pair = make_socket_pair(SOCK_DGRAM);
  set_option(pair.reader, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  long before = now_on(CLOCK_REALTIME);
  PUT(pair.writer, "x");
  long after = now_on(CLOCK_REALTIME);
  struct timespec* time = control_in(receive(pair.reader, 0), SOL_SOCKET, SO_TIMESTAMPNS);
  EXPECT_GE(nanoseconds_of(*time), before);
  EXPECT_LE(nanoseconds_of(*time), after);
}

TEST(error_queue) {
  struct ends ends = make_udp_pair();
  int port = port_of(ends.reader), fd = inet_socket(SOCK_DGRAM);
  OK(close(ends.reader));
  set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
  OK(sendto(fd, "unheard", 7, 0, LOOPBACK(port)));
  EXPECT_EQ(await_events(fd, 0), POLLOUT | POLLERR);
  struct letter* letter = receive(fd, MSG_ERRQUEUE);
  struct sock_extended_err* error = control_in(letter, IPPROTO_IP, IP_RECVERR);
  EXPECT_TEXT(letter->text, "unheard");
  EXPECT_TEXT(address_text(letter->name), FORMAT("127.0.0.1:%d", port));
  EXPECT_EQ(letter->header.msg_flags, MSG_ERRQUEUE);
  EXPECT_EQ(error->ee_errno, ECONNREFUSED);
  EXPECT_EQ(error->ee_origin, SO_EE_ORIGIN_ICMP);
  EXPECT_TEXT(address_text(*(struct sockaddr_in*)SO_EE_OFFENDER(error)), "127.0.0.1:0");
  EXPECT_EQ(ready_events(fd), POLLOUT);
  FAILS(recv(fd, &(char){0}, 1, MSG_ERRQUEUE), EAGAIN);
}

TEST(broadcast_reaches_every_socket) {
  int sockets[2], port = 0;
  for (int index = 0; index < 2; index++) {
    sockets[index] = inet_socket(SOCK_DGRAM);
    set_option(sockets[index], SOL_SOCKET, SO_REUSEADDR, 1);
    OK(bind(sockets[index], INET("0.0.0.0", port)));
    port = port_of(sockets[index]);
  }
  FAILS(sendto(sockets[0], "all", 3, 0, INET("127.255.255.255", port)), EACCES);
  set_option(sockets[0], SOL_SOCKET, SO_BROADCAST, 1);
  OK(sendto(sockets[0], "all", 3, 0, INET("127.255.255.255", port)));
  for (int index = 0; index < 2; index++) EXPECT_TEXT(take(sockets[index], 10), "all");
}

TEST(priority) {
  int fd = inet_socket(SOCK_DGRAM);
  set_option(fd, IPPROTO_IP, IP_TOS, 0x10);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_PRIORITY), 6);
  set_option(fd, SOL_SOCKET, SO_PRIORITY, 7);
  become(USER);
  FAILS(setsockopt(fd, SOL_SOCKET, SO_PRIORITY, &(int){7}, sizeof(int)), EPERM);
  FAILS(setsockopt(fd, SOL_SOCKET, SO_DEBUG, &(int){1}, sizeof(int)), EACCES);
}

TEST(congestion_control) {
  int fd = make_connection().writer;
  char name[16];
  OK(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
  OK(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5));
  FAILS(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "none", 4), ENOENT);
  OK(getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name}));
  EXPECT_TEXT(name, "cubic");
}

static int start_connecting(int port) {
  int fd = inet_socket(SOCK_STREAM | SOCK_NONBLOCK);
  FAILS(connect(fd, LOOPBACK(port)), EINPROGRESS);
  return fd;
}

TEST(full_backlog_keeps_a_client_connecting) {
  int listener = loopback_socket(SOCK_STREAM), port = port_of(listener);
  OK(listen(listener, 1));
  connected_to(SOCK_STREAM, port);
  connected_to(SOCK_STREAM, port);
  OK(close(start_connecting(port)));
  int third = start_connecting(port);
  EXPECT_EQ(ready_events(third), 0);
  FAILS(connect(third, LOOPBACK(port)), EALREADY);
  OK(accept(listener, NULL, NULL));
  EXPECT_EQ(await_events(third, POLLOUT), POLLOUT);

  int fourth = start_connecting(port);
  OK(close(listener));
  await_events(fourth, POLLOUT);
  EXPECT_EQ(get_option(fourth, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
}

TEST(accept_waits_for_data) {
  int listener = loopback_listener();
  set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 100);
  EXPECT_EQ(get_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT), 127);
  connected_to(SOCK_STREAM, port_of(listener));
  int client = connected_to(SOCK_STREAM, port_of(listener));
  EXPECT_EQ(ready_events(listener), 0);
  PUT(client, "request");
  EXPECT_TEXT(take(OK(accept(listener, NULL, NULL)), 10), "request");
}

TEST(send_connects) {
  int listener = loopback_listener();
  EXPECT_EQ(sendto(inet_socket(SOCK_STREAM), "hi", 2, MSG_FASTOPEN, LOOPBACK(port_of(listener))),
            2);
  EXPECT_TEXT(take(OK(accept(listener, NULL, NULL)), 10), "hi");
}

TEST(connection_keeps_its_port) {
  struct ends ends = make_connection();
  FAILS(bind(inet_socket(SOCK_STREAM), LOOPBACK(port_of(ends.reader))), EADDRINUSE);
}

TEST(output_queue) {
  struct ends ends = make_connection();
  PUT(ends.writer, "delivered");
  while (answer_to(ends.writer, TIOCOUTQ)) sleep_for(MILLISECOND);
  EXPECT_EQ(answer_to(ends.reader, FIONREAD), 9);
  OK(fcntl(ends.writer, F_SETFL, O_NONBLOCK));
  long sent = fill(ends.writer);
  EXPECT_GT(answer_to(ends.writer, TIOCOUTQ), 0);
  EXPECT_LT(answer_to(ends.writer, TIOCOUTQ), sent);
}

TEST(send_buffer_bounds_datagrams) {
  long sent[2];
  for (int index = 0; index < 2; index++) {
    struct ends pair = make_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (index) set_option(pair.writer, SOL_SOCKET, SO_SNDBUF, 8192);
    for (sent[index] = 0; MAY_FAIL(write(pair.writer, repeated('x', 1000), 1000), EAGAIN);)
      sent[index]++;
    EXPECT_EQ(answer_to(pair.reader, FIONREAD), 1000 * sent[index]);
  }
  EXPECT_LT(sent[1], sent[0] / 4);
}

static void linger(int fd, int seconds) {
  OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, seconds}, sizeof(struct linger)));
}

TEST(close_lingers_until_the_data_is_taken) {
  struct ends ends = make_connection();
  OK(fcntl(ends.writer, F_SETFL, O_NONBLOCK));
  long sent = fill(ends.writer);
  linger(ends.writer, 1000);
  atomic_int* stage = (atomic_int*)map_shared(PAGE);
  CHILD(reader) {
    OK(close(ends.writer));
    *stage = 1;
    await_count(stage, 2);
    await_state(getppid(), 'S');
    *stage = 3;
    EXPECT_EQ(recv(ends.reader, map_private(sent), sent, MSG_WAITALL), sent);
  }
  await_count(stage, 1);
  *stage = 2;
  OK(close(ends.writer));
  EXPECT_EQ(*stage, 3);
  EXPECT_EXIT(reader, 0);
}

TEST(lingering_ends_at_a_signal) {
  struct ends ends = make_connection();
  OK(fcntl(ends.writer, F_SETFL, O_NONBLOCK));
  fill(ends.writer);
  linger(ends.writer, 1000);
  keep_interrupting(SA_RESTART);
  EXPECT_EQ(syscall(SYS_close, ends.writer), 0);
}

TEST(owner_by_ioctl) {
  int fd = inet_socket(SOCK_DGRAM);
  OK(ioctl(fd, FIOSETOWN, &(int){getpid()}));
  EXPECT_EQ(fcntl(fd, F_GETOWN), getpid());
}
