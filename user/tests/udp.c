/* UDP on the loopback interface. */
#include "tests/runner/network.h"
#include "tests/test.h"

enum { LARGEST = 65507 };

static int closed_port(void) {
  int fd = loopback_socket(SOCK_DGRAM), port = port_of(fd);
  OK(close(fd));
  return port;
}

TEST(datagrams) {
  int server = loopback_socket(SOCK_DGRAM), client = inet_socket(SOCK_DGRAM);
  struct sockaddr_in from;
  char text[4] = "";
  EXPECT_EQ(ready_events(server), POLLOUT);
  EXPECT_EQ(sendto(client, "first", 5, 0, LOOPBACK(port_of(server))), 5);
  EXPECT_EQ(sendto(client, "", 0, 0, LOOPBACK(port_of(server))), 0);
  EXPECT_EQ(
      recvfrom(server, text, 3, MSG_TRUNC, (struct sockaddr*)&from, &(socklen_t){sizeof from}), 5);
  EXPECT_TEXT(text, "fir");
  EXPECT_TEXT(address_text(from), FORMAT("127.0.0.1:%d", port_of(client)));
  EXPECT_EQ(recv(server, text, 3, 0), 0);
  FAILS(recv(server, text, 3, MSG_DONTWAIT), EAGAIN);
}

TEST(largest) {
  int server = loopback_socket(SOCK_DGRAM), client = connected_to(SOCK_DGRAM, port_of(server));
  char* data = map_private(MIB);
  EXPECT_EQ(write(client, data, LARGEST), LARGEST);
  EXPECT_EQ(read(server, data, MIB), LARGEST);
  FAILS(write(client, data, LARGEST + 1), EMSGSIZE);
}

TEST(connected_socket_hears_only_its_peer) {
  int peer = loopback_socket(SOCK_DGRAM), stranger = loopback_socket(SOCK_DGRAM);
  int fd = connected_to(SOCK_DGRAM, port_of(peer));
  EXPECT_TEXT(peer_name(fd), FORMAT("127.0.0.1:%d", port_of(peer)));
  OK(sendto(stranger, "stranger", 8, 0, LOOPBACK(port_of(fd))));
  OK(sendto(peer, "peer", 4, 0, LOOPBACK(port_of(fd))));
  EXPECT_TEXT(take(fd, 10), "peer");
  OK(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
  FAILS(write(fd, "x", 1), EDESTADDRREQ);
}

TEST(refused) {
  int port = closed_port();
  int fd = connected_to(SOCK_DGRAM, port), unconnected = inet_socket(SOCK_DGRAM);
  PUT(fd, "x");
  EXPECT_EQ(await_events(fd, 0), POLLOUT | POLLERR);
  FAILS(read(fd, &(char){0}, 1), ECONNREFUSED);
  OK(sendto(unconnected, "x", 1, 0, LOOPBACK(port)));
  OK(sendto(unconnected, "x", 1, 0, LOOPBACK(port)));
}

TEST(overflow_is_dropped) {
  enum { SENT = 2000 };
  int server = loopback_socket(SOCK_DGRAM | SOCK_NONBLOCK);
  int client = connected_to(SOCK_DGRAM, port_of(server)), received = 0;
  for (int count = 0; count < SENT; count++) PUT(client, repeated('x', 1000));
  while (MAY_FAIL(read(server, &(char){0}, 1), EAGAIN)) received++;
  EXPECT_GT(received, 50);
  EXPECT_LT(received, SENT / 2);
}

TEST(most_specific_address_wins) {
  int any = inet_socket(SOCK_DGRAM), specific = inet_socket(SOCK_DGRAM);
  set_option(any, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(specific, SOL_SOCKET, SO_REUSEADDR, 1);
  OK(bind(specific, LOOPBACK(0)));
  int port = port_of(specific);
  OK(bind(any, INET("0.0.0.0", port)));
  OK(sendto(any, "one", 3, 0, LOOPBACK(port)));
  OK(sendto(any, "two", 3, 0, INET("127.0.0.2", port)));
  EXPECT_TEXT(take(specific, 10), "one");
  EXPECT_TEXT(take(any, 10), "two");
}

TEST(batches) {
  int server = loopback_socket(SOCK_DGRAM), client = connected_to(SOCK_DGRAM, port_of(server));
  char text[3][4] = {"a", "bb", "ccc"};
  struct iovec pieces[3];
  struct mmsghdr messages[3];
  for (int index = 0; index < 3; index++) {
    pieces[index] = (struct iovec){text[index], index + 1};
    messages[index] = (struct mmsghdr){.msg_hdr = {.msg_iov = &pieces[index], .msg_iovlen = 1}};
  }
  EXPECT_EQ(sendmmsg(client, messages + 1, 2, 0), 2);
  EXPECT_EQ(recvmmsg(server, messages, 3, MSG_WAITFORONE, NULL), 2);
  EXPECT_EQ(messages[0].msg_hdr.msg_flags, MSG_TRUNC);
  EXPECT_TEXT(text[0], "b");
  EXPECT_TEXT(text[1], "cc");
}

TEST(shutdown_wakes_a_receiver) {
  int fd = loopback_socket(SOCK_DGRAM);
  CHILD(receiver) { EXPECT_EQ(read(fd, &(char){0}, 1), 0); }
  await_state(receiver, 'S');
  FAILS(shutdown(fd, SHUT_RD), ENOTCONN);
  EXPECT_EXIT(receiver, 0);
}

TEST(errors) {
  int fd = loopback_socket(SOCK_DGRAM);
  FAILS(listen(fd, 1), EOPNOTSUPP);
  FAILS(accept(fd, NULL, NULL), EOPNOTSUPP);
  FAILS(sendto(fd, "x", 1, 0, LOOPBACK(0)), EINVAL);
  FAILS(sendto(fd, "x", 1, 0, ADDRESS("path")), EAFNOSUPPORT);
  FAILS(sendto(fd, "x", 1, MSG_OOB, LOOPBACK(port_of(fd))), EOPNOTSUPP);
  FAILS(bind(inet_socket(SOCK_DGRAM), LOOPBACK(port_of(fd))), EADDRINUSE);
}

/* These are for the tests in tests/network, which stand at the other end of a cable. */

static int listening_on(const char* port) {
  int fd = inet_socket(SOCK_DGRAM);
  OK(bind(fd, INET("0.0.0.0", atoi(port))));
  return fd;
}

static char heard[LARGEST + 1];
static struct sockaddr_in sender;

static long hear(int fd) {
  return OK(
      recvfrom(fd, heard, LARGEST, 0, (struct sockaddr*)&sender, &(socklen_t){sizeof sender}));
}

/* It ignores what it cannot answer. */
PROGRAM(echo_datagrams) {
  for (int fd = listening_on(arguments[0]);;) {
    long size = hear(fd);
    sendto(fd, heard, size, 0, (struct sockaddr*)&sender, sizeof sender);
  }
}

PROGRAM(print_datagram) {
  hear(listening_on(arguments[0]));
  dprintf(STDOUT_FILENO, "%s from %s\n", heard, address_text(sender));
}

PROGRAM(expect_refusal) {
  int fd = inet_socket(SOCK_DGRAM);
  OK(connect(fd, INET(arguments[0], atoi(arguments[1]))));
  PUT(fd, "x");
  FAILS(read(fd, heard, 1), ECONNREFUSED);
}
