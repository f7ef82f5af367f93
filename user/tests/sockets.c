/* Unix sockets. */
#include "tests/runner/network.h"
#include "tests/test.h"

static int listen_at(const char* path) {
  int fd = bound_socket(SOCK_STREAM, path);
  OK(listen(fd, 8));
  return fd;
}

TEST(stream_has_no_boundaries) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  char text[8] = "";
  int waiting;
  PUT(pair.writer, "ab");
  PUT(pair.writer, "cd");
  PUT(pair.reader, "back");
  OK(ioctl(pair.reader, FIONREAD, &waiting));
  EXPECT_EQ(waiting, 4);
  EXPECT_EQ(recv(pair.reader, text, 3, MSG_PEEK), 3);
  EXPECT_TEXT(text, "abc");
  EXPECT_TEXT(take(pair.reader, 10), "abcd");
  EXPECT_TEXT(take(pair.writer, 10), "back");
  FAILS(recv(pair.reader, text, 1, MSG_DONTWAIT), EAGAIN);
  EXPECT(S_ISSOCK(FSTAT(pair.reader).st_mode));
  EXPECT_EQ(get_option(pair.reader, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
}

TEST(large_transfer) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  char* sent = map_private(2 * MIB);
  char* received = map_private(2 * MIB);
  for (long offset = 0; offset < 2 * MIB; offset++) sent[offset] = (char)(offset % 251);
  CHILD(writer) { EXPECT_EQ(write(pair.writer, sent, 2 * MIB), 2 * MIB); }
  EXPECT_EQ(recv(pair.reader, received, 2 * MIB, MSG_WAITALL), 2 * MIB);
  EXPECT_EQ(memcmp(sent, received, 2 * MIB), 0);
  EXPECT_EXIT(writer, 0);
}

TEST(shutdown) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  PUT(pair.writer, "last");
  OK(shutdown(pair.writer, SHUT_WR));
  EXPECT_EQ(ready_events(pair.reader), POLLIN | POLLOUT | POLLRDHUP);
  EXPECT_TEXT(take(pair.reader, 10), "last");
  EXPECT_TEXT(take(pair.reader, 10), "");
  FAILS(send(pair.writer, "x", 1, MSG_NOSIGNAL), EPIPE);
  DIES_OF(SIGPIPE) { PUT(pair.writer, "x"); }
  PUT(pair.reader, "unread");
  OK(close(pair.writer));
  FAILS(read(pair.reader, &(char){0}, 1), ECONNRESET);
  EXPECT_EQ(ready_events(pair.reader), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
  FAILS(shutdown(pair.reader, 9), EINVAL);
}

TEST(messages_keep_boundaries) {
  static const int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};
  for (int index = 0; index < COUNT_OF(types); index++) {
    struct ends pair = make_socket_pair(types[index]);
    char text[4];
    struct msghdr message = {.msg_iov = &(struct iovec){text, 2}, .msg_iovlen = 1};
    PUT(pair.writer, "first");
    PUT(pair.writer, "");
    PUT(pair.writer, "third");
    EXPECT_EQ(recv(pair.reader, text, 1, MSG_PEEK | MSG_TRUNC), 5);
    EXPECT_EQ(recvmsg(pair.reader, &message, 0), 2);
    EXPECT_EQ(message.msg_flags, MSG_TRUNC);
    EXPECT_TEXT(take(pair.reader, 10), "");
    EXPECT_TEXT(take(pair.reader, 10), "third");
    FAILS(write(pair.writer, map_private(16 * MIB), 16 * MIB), EMSGSIZE);
  }
}

TEST(connect_and_accept) {
  int listener = listen_at("server");
  EXPECT_EQ(STAT("server").st_mode, S_IFSOCK | 0755);
  EXPECT_EQ(ready_events(listener), 0);
  CHILD(client) {
    await_state(getppid(), 'S');
    int fd = bound_socket(SOCK_STREAM, "client");
    OK(connect(fd, ADDRESS("server")));
    FAILS(connect(fd, ADDRESS("server")), EISCONN);
    EXPECT_TEXT(take(fd, 10), "hello");
  }
  struct sockaddr_un address = {0};
  socklen_t length = sizeof address;
  int fd = OK(accept4(listener, (struct sockaddr*)&address, &length, SOCK_CLOEXEC));
  EXPECT_TEXT(address.sun_path, "client");
  EXPECT_EQ(length, offsetof(struct sockaddr_un, sun_path) + sizeof "client");
  OK(getsockname(fd, (struct sockaddr*)&address, &length));
  EXPECT_TEXT(address.sun_path, "server");
  struct ucred peer;
  OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
  EXPECT_EQ(peer.pid, client);
  EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
  PUT(fd, "hello");
  EXPECT_EXIT(client, 0);
}

TEST(listener_closes_with_clients_waiting) {
  int listener = listen_at("server");
  int fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
  OK(connect(fd, ADDRESS("server")));
  PUT(fd, "early");
  EXPECT_EQ(ready_events(listener), POLLIN);
  OK(close(listener));
  FAILS(read(fd, &(char){0}, 1), ECONNRESET);
  FAILS(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), ADDRESS("server")), ECONNREFUSED);
}

TEST(named_datagrams) {
  int server = bound_socket(SOCK_DGRAM, "server");
  int client = bound_socket(SOCK_DGRAM, "client");
  struct sockaddr_un from = {0};
  OK(rename("server", "moved"));
  FAILS(send(client, "x", 1, 0), ENOTCONN);
  EXPECT_EQ(sendto(client, "x", 1, 0, ADDRESS("moved")), 1);
  OK(recvfrom(server, &(char){0}, 1, 0, (struct sockaddr*)&from, &(socklen_t){sizeof from}));
  EXPECT_TEXT(from.sun_path, "client");
  OK(connect(client, ADDRESS("moved")));
  OK(close(server));
  FAILS(send(client, "x", 1, 0), ECONNREFUSED);
}

TEST(abstract_name_ends_with_its_socket) {
  const struct sockaddr_un address = {AF_UNIX, "\0guesttest"};
  int first = OK(socket(AF_UNIX, SOCK_STREAM, 0));
  int second = OK(socket(AF_UNIX, SOCK_STREAM, 0));
  OK(bind(first, (const struct sockaddr*)&address, sizeof address));
  FAILS(bind(second, (const struct sockaddr*)&address, sizeof address), EADDRINUSE);
  OK(close(first));
  OK(bind(second, (const struct sockaddr*)&address, sizeof address));
  EXPECT_TEXT(listing("."), "");
}

TEST(errors) {
  int fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
  int listener = listen_at("server");
  FAILS(socket(999, SOCK_STREAM, 0), EAFNOSUPPORT);
  FAILS(socket(AF_UNIX, SOCK_STREAM, 99), EPROTONOSUPPORT);
  FAILS(listen(open_with("file", ""), 1), ENOTSOCK);
  FAILS(listen(fd, 1), EINVAL);
  FAILS(listen(bound_socket(SOCK_DGRAM, "datagrams"), 1), EOPNOTSUPP);
  FAILS(accept(fd, NULL, NULL), EINVAL);
  FAILS(send(fd, "x", 1, 0), ENOTCONN);
  FAILS(bind(fd, ADDRESS("file")), EADDRINUSE);
  FAILS(bind(listener, ADDRESS("again")), EINVAL);
  FAILS(connect(fd, ADDRESS("missing")), ENOENT);
  FAILS(connect(fd, ADDRESS("file")), ECONNREFUSED);
  FAILS(connect(fd, ADDRESS("datagrams")), EPROTOTYPE);
  FAILS(open("server", O_RDWR), ENXIO);
  become(USER);
  FAILS(connect(fd, ADDRESS("server")), EACCES);
}

TEST(timeout) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  const struct timeval limit = {.tv_usec = 30000};
  OK(setsockopt(pair.reader, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
  EXPECT_TAKES(20 * MILLISECOND, FAILS(read(pair.reader, &(char){0}, 1), EAGAIN));
}

TEST(passes_descriptors) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  struct ends pipe = make_pipe(O_NONBLOCK);
  FAILS(send_descriptor(pair.writer, CLOSED_FD), EBADF);
  OK(send_descriptor(pair.writer, pipe.writer));
  OK(send_descriptor(pair.writer, pipe.writer));
  OK(close(pipe.writer));
  IN_CHILD { PUT(receive_descriptor(pair.reader), "through"); }
  EXPECT_TEXT(take(pipe.reader, 10), "through");
  FAILS(read(pipe.reader, &(char){0}, 1), EAGAIN);
  OK(close(pair.reader));
  EXPECT_TEXT(take(pipe.reader, 10), "");
}

TEST(cycle_in_flight_is_collected) {
  struct ends pair = make_socket_pair(SOCK_DGRAM);
  struct ends pipe = make_pipe(0);
  OK(send_descriptor(pair.writer, pair.reader));
  OK(send_descriptor(pair.writer, pipe.writer));
  OK(close(pipe.writer));
  OK(close(pair.reader));
  OK(close(pair.writer));
  EXPECT_TEXT(take(pipe.reader, 10), "");
}

TEST(urgent_byte) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  char byte;
  EXPECT_EQ(send(pair.writer, "a!", 2, MSG_OOB), 2);
  PUT(pair.writer, "b");
  EXPECT_EQ(recv(pair.reader, &byte, 1, MSG_OOB), 1);
  EXPECT_EQ(byte, '!');
  EXPECT_TEXT(take(pair.reader, 10), "a");
  EXPECT_TEXT(take(pair.reader, 10), "b");
}

TEST(passes_credentials) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  struct {
    struct cmsghdr header;
    struct ucred sender;
  } control;
  struct msghdr message = {.msg_iov = &(struct iovec){(char[10]){0}, 10},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  set_option(pair.reader, SOL_SOCKET, SO_PASSCRED, 1);
  IN_CHILD {
    become(USER);
    PUT(pair.writer, "ab");
  }
  PUT(pair.writer, "cd");
  EXPECT_EQ(recvmsg(pair.reader, &message, 0), 2);
  EXPECT_EQ(control.header.cmsg_type, SCM_CREDENTIALS);
  EXPECT_EQ(control.sender.uid, USER);
}

TEST(signal_driven_input) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  count_signal(SIGIO, 0);
  OK(fcntl(pair.reader, F_SETOWN, getpid()));
  OK(fcntl(pair.reader, F_SETFL, O_ASYNC));
  PUT(pair.writer, "x");
  await_count(&deliveries[SIGIO], 1);
}
