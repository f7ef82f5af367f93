/* TCP on the loopback interface. */
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include "tests/runner/network.h"
#include "tests/test.h"

enum { ENDED = POLLIN | POLLOUT | POLLRDHUP, HUNG_UP = ENDED | POLLHUP };

static int closed_port(void) { return port_of(loopback_socket(SOCK_STREAM)); }

static void reset(int fd) {
  OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
  OK(close(fd));
}

static int sharing(int option) {
  int fd = inet_socket(SOCK_STREAM);
  set_option(fd, SOL_SOCKET, option, 1);
  return fd;
}

TEST(names) {
  int listener = inet_socket(SOCK_STREAM);
  EXPECT_TEXT(own_name(listener), "0.0.0.0:0");
  OK(listen(listener, 1));
  int port = port_of(listener);
  EXPECT_GE(port, 32768);
  int client = inet_socket(SOCK_STREAM);
  OK(connect(client, INET("127.1.2.3", port)));
  struct sockaddr_in from;
  int server = OK(accept(listener, (struct sockaddr*)&from, &(socklen_t){sizeof from}));
  const char* near = FORMAT("127.0.0.1:%d", port_of(client));
  const char* far = FORMAT("127.1.2.3:%d", port);
  EXPECT_TEXT(address_text(from), near);
  EXPECT_TEXT(own_name(client), near);
  EXPECT_TEXT(peer_name(server), near);
  EXPECT_TEXT(own_name(server), far);
  EXPECT_TEXT(peer_name(client), far);
  EXPECT_TEXT(own_name(listener), FORMAT("0.0.0.0:%d", port));
}

TEST(stream) {
  struct ends ends = make_connection();
  char text[8] = "";
  int waiting;
  struct sockaddr_in from;
  socklen_t length = sizeof from;
  EXPECT_EQ(ready_events(ends.reader), POLLOUT);
  FAILS(recv(ends.reader, text, 1, MSG_DONTWAIT), EAGAIN);
  PUT(ends.writer, "abcdef");
  EXPECT_EQ(await_events(ends.reader, POLLIN), POLLIN | POLLOUT);
  OK(ioctl(ends.reader, FIONREAD, &waiting));
  EXPECT_EQ(waiting, 6);
  EXPECT_EQ(recvfrom(ends.reader, text, 2, MSG_PEEK, (struct sockaddr*)&from, &length), 2);
  EXPECT_EQ(length, 0);
  EXPECT_EQ(recv(ends.reader, text, 4, MSG_TRUNC), 4);
  EXPECT_TEXT(text, "ab");
  EXPECT_TEXT(take(ends.reader, 10), "ef");
  EXPECT_EQ(sendto(ends.reader, "to", 2, 0, LOOPBACK(1)), 2);
  EXPECT_TEXT(take(ends.writer, 10), "to");
}

TEST(peek_waits_for_all) {
  struct ends ends = make_connection();
  char text[8] = "";
  PUT(ends.writer, "ab");
  pid_t writer = put_when_asleep(ends.writer, "cd");
  EXPECT_EQ(recv(ends.reader, text, 4, MSG_PEEK | MSG_WAITALL), 4);
  EXPECT_TEXT(text, "abcd");
  EXPECT_TEXT(take(ends.reader, 10), "abcd");
  EXPECT_EXIT(writer, 0);
}

TEST(low_water_mark) {
  struct ends ends = make_connection();
  set_option(ends.reader, SOL_SOCKET, SO_RCVLOWAT, 4);
  PUT(ends.writer, "ab");
  EXPECT_EQ(ready_events(ends.reader), POLLOUT);
  pid_t writer = put_when_asleep(ends.writer, "cd");
  EXPECT_EQ(await_events(ends.reader, POLLIN), POLLIN | POLLOUT);
  EXPECT_TEXT(take(ends.reader, 10), "abcd");
  EXPECT_EXIT(writer, 0);
}

TEST(large_transfer) {
  enum { SIZE = 8 * MIB };
  struct ends ends = make_connection();
  char* sent = map_private(SIZE);
  char* received = map_private(SIZE);
  for (long offset = 0; offset < SIZE; offset += 61) sent[offset] = (char)(offset % 251);
  CHILD(writer) {
    int file = open_with("file", "");
    EXPECT_EQ(write(file, sent, SIZE), SIZE);
    EXPECT_EQ(write(ends.writer, sent, SIZE / 2), SIZE / 2);
    for (off_t at = SIZE / 2; at < SIZE;) OK(sendfile(ends.writer, file, &at, SIZE));
  }
  EXPECT_EQ(recv(ends.reader, received, SIZE, MSG_WAITALL), SIZE);
  EXPECT_EQ(memcmp(sent, received, SIZE), 0);
  EXPECT_EXIT(writer, 0);
}

TEST(back_pressure) {
  struct ends ends = make_connection();
  OK(fcntl(ends.writer, F_SETFL, O_NONBLOCK));
  long sent = fill(ends.writer);
  EXPECT_EQ(recv(ends.reader, map_private(sent), sent, MSG_WAITALL), sent);
  EXPECT_EQ(await_events(ends.writer, POLLOUT), POLLOUT);
}

/* Programs count on this without knowing it. */
TEST(both_ends_write_before_they_read) {
  struct ends ends = make_connection();
  char* data = map_private(MIB);
  EXPECT_EQ(write(ends.writer, data, MIB), MIB);
  EXPECT_EQ(write(ends.reader, data, MIB), MIB);
  EXPECT_EQ(recv(ends.reader, data, MIB, MSG_WAITALL), MIB);
}

TEST(half_close) {
  struct ends ends = make_connection();
  PUT(ends.writer, "question");
  OK(shutdown(ends.writer, SHUT_WR));
  EXPECT_EQ(await_events(ends.reader, POLLRDHUP), ENDED);
  EXPECT_TEXT(take(ends.reader, 10), "question");
  EXPECT_TEXT(take(ends.reader, 10), "");
  DIES_OF(SIGPIPE) { PUT(ends.writer, "x"); }
  PUT(ends.reader, "answer");
  OK(close(ends.reader));
  EXPECT_EQ(await_events(ends.writer, POLLRDHUP), HUNG_UP);
  EXPECT_TEXT(take(ends.writer, 10), "answer");
  EXPECT_TEXT(take(ends.writer, 10), "");
  FAILS(shutdown(ends.writer, SHUT_RDWR), ENOTCONN);
}

TEST(write_after_the_peer_closed) {
  struct ends ends = make_connection();
  OK(close(ends.reader));
  EXPECT_EQ(await_events(ends.writer, POLLRDHUP), ENDED);
  PUT(ends.writer, "lost");
  EXPECT_EQ(await_events(ends.writer, 0), HUNG_UP | POLLERR);
  EXPECT_TEXT(take(ends.writer, 10), "");
  FAILS(send(ends.writer, "x", 1, MSG_NOSIGNAL), EPIPE);
  EXPECT_EQ(ready_events(ends.writer), HUNG_UP);
}

TEST(close_with_unread_data_resets) {
  struct ends ends = make_connection();
  PUT(ends.writer, "unread");
  await_events(ends.reader, POLLIN);
  OK(close(ends.reader));
  FAILS(read(ends.writer, &(char){0}, 1), ECONNRESET);
  EXPECT_TEXT(take(ends.writer, 10), "");
  FAILS(send(ends.writer, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(reset) {
  struct ends ends = make_connection();
  struct sockaddr_in peer;
  reset(ends.writer);
  EXPECT_EQ(await_events(ends.reader, 0), HUNG_UP | POLLERR);
  FAILS(getpeername(ends.reader, (struct sockaddr*)&peer, &(socklen_t){sizeof peer}), ENOTCONN);
  FAILS(write(ends.reader, "x", 1), ECONNRESET);
}

TEST(reset_wakes_a_writer) {
  struct ends ends = make_connection();
  char* data = map_private(64 * MIB);
  CHILD(writer) {
    OK(close(ends.reader));
    EXPECT_LT(OK(write(ends.writer, data, 64 * MIB)), 64 * MIB);
    FAILS(write(ends.writer, data, 1), ECONNRESET);
  }
  await_events(ends.reader, POLLIN);
  await_state(writer, 'S');
  OK(close(ends.reader));
  EXPECT_EXIT(writer, 0);
}

TEST(urgent_data) {
  struct ends ends = make_connection();
  char byte;
  FAILS(recv(ends.reader, &byte, 1, MSG_OOB), EINVAL);
  set_option(ends.writer, IPPROTO_TCP, TCP_NODELAY, 1);
  EXPECT_EQ(send(ends.writer, "ab!", 3, MSG_OOB), 3);
  PUT(ends.writer, "cd");
  await_events(ends.reader, POLLPRI);
  EXPECT_EQ(sockatmark(ends.reader), 0);
  EXPECT_TEXT(take(ends.reader, 10), "ab");
  EXPECT_EQ(sockatmark(ends.reader), 1);
  EXPECT_EQ(recv(ends.reader, &byte, 1, MSG_OOB), 1);
  EXPECT_EQ(byte, '!');
  FAILS(recv(ends.reader, &byte, 1, MSG_OOB), EINVAL);
  EXPECT_TEXT(take(ends.reader, 10), "cd");

  set_option(ends.reader, SOL_SOCKET, SO_OOBINLINE, 1);
  EXPECT_EQ(send(ends.writer, "e?", 2, MSG_OOB), 2);
  await_events(ends.reader, POLLPRI);
  FAILS(recv(ends.reader, &byte, 1, MSG_OOB), EINVAL);
  EXPECT_TEXT(take(ends.reader, 10), "e");
  EXPECT_TEXT(take(ends.reader, 10), "?");
}

TEST(refused) {
  int fd = inet_socket(SOCK_STREAM);
  FAILS(connect(fd, LOOPBACK(closed_port())), ECONNREFUSED);
  EXPECT_EQ(ready_events(fd), POLLOUT | POLLHUP);
  OK(connect(fd, LOOPBACK(port_of(loopback_listener()))));
  EXPECT_EQ(ready_events(fd), POLLOUT);
}

TEST(nonblocking_connect) {
  int port = port_of(loopback_listener());
  int fd = inet_socket(SOCK_STREAM | SOCK_NONBLOCK);
  FAILS(connect(fd, LOOPBACK(port)), EINPROGRESS);
  EXPECT_EQ(await_events(fd, POLLOUT), POLLOUT);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
  OK(connect(fd, LOOPBACK(port)));
  FAILS(connect(fd, LOOPBACK(port)), EISCONN);

  fd = inet_socket(SOCK_STREAM | SOCK_NONBLOCK);
  FAILS(connect(fd, LOOPBACK(closed_port())), EINPROGRESS);
  EXPECT_EQ(await_events(fd, POLLOUT), HUNG_UP | POLLERR);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
}

TEST(listener_closes_with_clients_waiting) {
  int listener = loopback_listener();
  int fd = connected_to(SOCK_STREAM, port_of(listener));
  EXPECT_EQ(await_events(listener, POLLIN), POLLIN);
  OK(close(listener));
  FAILS(read(fd, &(char){0}, 1), ECONNRESET);
}

TEST(client_leaves_before_it_is_accepted) {
  int listener = loopback_listener();
  int client = connected_to(SOCK_STREAM, port_of(listener));
  PUT(client, "note");
  OK(close(client));
  int server = OK(accept(listener, NULL, NULL));
  EXPECT_TEXT(take(server, 10), "note");
  EXPECT_TEXT(take(server, 10), "");
}

TEST(shutdown_ends_accept) {
  int listener = loopback_listener();
  int port = port_of(listener);
  CHILD(server) { FAILS(accept(listener, NULL, NULL), EINVAL); }
  await_state(server, 'S');
  OK(shutdown(listener, SHUT_RDWR));
  EXPECT_EXIT(server, 0);
  FAILS(connect(inet_socket(SOCK_STREAM), LOOPBACK(port)), ECONNREFUSED);
}

TEST(address_reuse) {
  int first = sharing(SO_REUSEADDR), second = sharing(SO_REUSEADDR);
  OK(bind(first, LOOPBACK(0)));
  int port = port_of(first);
  FAILS(bind(inet_socket(SOCK_STREAM), INET("0.0.0.0", port)), EADDRINUSE);
  OK(bind(inet_socket(SOCK_STREAM), INET("127.0.0.2", port)));
  OK(bind(inet_socket(SOCK_DGRAM), LOOPBACK(port)));
  OK(bind(second, LOOPBACK(port)));
  OK(listen(first, 1));
  FAILS(listen(second, 1), EADDRINUSE);
  FAILS(bind(sharing(SO_REUSEADDR), LOOPBACK(port)), EADDRINUSE);
  OK(close(first));
  OK(listen(second, 1));
}

TEST(listeners_share_a_port) {
  enum { CLIENTS = 64 };
  int listeners[2], port = 0, total = 0;
  for (int index = 0; index < 2; index++) {
    listeners[index] = sharing(SO_REUSEPORT);
    OK(bind(listeners[index], LOOPBACK(port)));
    OK(listen(listeners[index], CLIENTS));
    OK(fcntl(listeners[index], F_SETFL, O_NONBLOCK));
    port = port_of(listeners[index]);
  }
  for (int count = 0; count < CLIENTS; count++) connected_to(SOCK_STREAM, port);
  for (int index = 0; index < 2; index++) {
    int before = total;
    while (MAY_FAIL(accept(listeners[index], NULL, NULL), EAGAIN)) total++;
    EXPECT_GT(total, before);
  }
  EXPECT_EQ(total, CLIENTS);
}

TEST(options) {
  int listener = loopback_listener();
  EXPECT_EQ(get_option(listener, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
  EXPECT_EQ(get_option(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
  set_option(listener, IPPROTO_TCP, TCP_NODELAY, 5);
  set_option(listener, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, 5000);
  set_option(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(listener, IPPROTO_IP, IP_TTL, 7);
  FAILS(setsockopt(listener, IPPROTO_TCP, TCP_KEEPCNT, &(int){0}, sizeof(int)), EINVAL);
  FAILS(setsockopt(listener, IPPROTO_TCP, 999, &(int){0}, sizeof(int)), ENOPROTOOPT);
  connected_to(SOCK_STREAM, port_of(listener));
  int fd = OK(accept(listener, NULL, NULL));
  EXPECT_EQ(get_option(fd, IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(get_option(fd, IPPROTO_TCP, TCP_KEEPIDLE), 30);
  EXPECT_EQ(get_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT), 5000);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_KEEPALIVE), 1);
  EXPECT_EQ(get_option(fd, IPPROTO_IP, IP_TTL), 7);
  EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_ACCEPTCONN), 0);
}

static int state_of(int fd) {
  struct tcp_info info;
  OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
  return info.tcpi_state;
}

TEST(states) {
  struct ends ends = make_connection();
  EXPECT_EQ(state_of(inet_socket(SOCK_STREAM)), TCP_CLOSE);
  EXPECT_EQ(state_of(loopback_listener()), TCP_LISTEN);
  EXPECT_EQ(state_of(ends.reader), TCP_ESTABLISHED);
  OK(close(ends.writer));
  await_events(ends.reader, POLLRDHUP);
  EXPECT_EQ(state_of(ends.reader), TCP_CLOSE_WAIT);
}

TEST(edge_triggered_epoll) {
  struct ends ends = make_connection();
  int epoll = OK(epoll_create1(0));
  struct epoll_event event = {.events = EPOLLIN | EPOLLRDHUP | EPOLLET};
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends.reader, &event));
  for (int round = 0; round < 2; round++) {
    EXPECT_EQ(epoll_wait(epoll, &event, 1, 0), 0);
    PUT(ends.writer, "x");
    EXPECT_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    EXPECT_EQ(event.events, EPOLLIN);
  }
  OK(close(ends.writer));
  EXPECT_EQ(epoll_wait(epoll, &event, 1, -1), 1);
  EXPECT_EQ(event.events, EPOLLIN | EPOLLRDHUP);
}

TEST(errors) {
  int fd = inet_socket(SOCK_STREAM);
  int listener = loopback_listener();
  FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
  FAILS(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0}), EOPNOTSUPP);
  FAILS(read(fd, &(char){0}, 1), ENOTCONN);
  FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
  FAILS(accept(fd, NULL, NULL), EINVAL);
  FAILS(bind(fd, INET("192.0.2.1", 0)), EADDRNOTAVAIL);
  FAILS(bind(fd, ADDRESS("path")), EAFNOSUPPORT);
  FAILS(bind(fd, &(struct sockaddr){.sa_family = AF_INET}, 8), EINVAL);
  FAILS(bind(listener, LOOPBACK(0)), EINVAL);
  FAILS(connect(listener, LOOPBACK(1)), EISCONN);
  FAILS(read(listener, &(char){0}, 1), ENOTCONN);
  FAILS(listen(make_connection().writer, 1), EINVAL);
  FAILS(shutdown(fd, SHUT_WR), ENOTCONN);
  become(USER);
  FAILS(bind(inet_socket(SOCK_STREAM), LOOPBACK(80)), EACCES);
}

enum { PAIRS = 4, CONNECTIONS = 250 };
static int shared_listener;

static void call_or_answer(int index) {
  for (int count = 0; count < CONNECTIONS; count++) {
    char text[8] = "";
    int fd = index < PAIRS ? connected_to(SOCK_STREAM, port_of(shared_listener))
                           : OK(accept(shared_listener, NULL, NULL));
    PUT(fd, "hello");
    OK(shutdown(fd, SHUT_WR));
    EXPECT_EQ(recv(fd, text, sizeof text, MSG_WAITALL), 5);
    EXPECT_TEXT(text, "hello");
    OK(close(fd));
  }
}

TEST(many_clients_and_servers) {
  shared_listener = loopback_listener();
  run_threads(2 * PAIRS, call_or_answer);
}

/* For tests/network, which accepts the connection and then falls silent. */
PROGRAM(expect_timeout) {
  int fd = inet_socket(SOCK_STREAM | SOCK_NONBLOCK);
  FAILS(connect(fd, INET(arguments[0], atoi(arguments[1]))), EINPROGRESS);
  EXPECT_EQ(await_events(fd, POLLOUT), POLLOUT);
  if (strcmp(arguments[2], "idle") == 0) {
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 1);
  } else {
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 300);
    EXPECT_LT(fill(fd), MIB);
  }
  EXPECT_EQ(await_events(fd, 0), HUNG_UP | POLLERR);
  FAILS(read(fd, &(char){0}, 1), ETIMEDOUT);
}
