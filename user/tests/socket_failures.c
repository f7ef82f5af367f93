/* What a socket call leaves behind when it fails, or stops part of the way. */
#include <sys/utsname.h>

#include "tests/runner/network.h"
#include "tests/test.h"

/* Linux gives the same errors, but has by then thrown the input away. */
static bool keeps_input(void) {
  struct utsname name;
  OK(uname(&name));
  return strcasestr(name.release, "abel");
}

static struct sockaddr* nowhere(void) { return (struct sockaddr*)free_range(PAGE); }

TEST(tcp_has_no_address_to_store) {
  struct ends ends = make_connection();
  socklen_t length = 16;
  PUT(ends.writer, "ab");
  EXPECT_EQ(recvfrom(ends.reader, &(char){0}, 1, 0, (struct sockaddr*)KERNEL_ADDRESS, &length), 1);
  EXPECT_EQ(length, 0);
  FAILS(recvfrom(ends.reader, &(char){0}, 1, 0, nowhere(), NULL), EFAULT);
  if (keeps_input()) EXPECT_TEXT(take(ends.reader, 10), "b");
}

TEST(datagram_outlasts_bad_pointers) {
  int server = loopback_socket(SOCK_DGRAM), client = connected_to(SOCK_DGRAM, port_of(server));
  char text[8];
  struct msghdr* header = (struct msghdr*)map_private(PAGE);
  *header = (struct msghdr){.msg_iov = &(struct iovec){text, sizeof text}, .msg_iovlen = 1};
  OK(mprotect(header, PAGE, PROT_READ));
  FAILS(syscall(SYS_recvmsg, server, header, MSG_DONTWAIT), EAGAIN);
  for (int index = 0; index < 4; index++) PUT(client, FORMAT("%d", index));
  FAILS(recv(server, nowhere(), 1, 0), EFAULT);
  FAILS(recvfrom(server, text, 1, 0, nowhere(), &(socklen_t){16}), EFAULT);
  FAILS(syscall(SYS_recvmsg, server, header, 0), EFAULT);
  EXPECT_TEXT(take(server, 10), keeps_input() ? "0" : "3");
}

TEST(client_outlasts_a_failed_accept) {
  int listener = loopback_listener();
  PUT(connected_to(SOCK_STREAM, port_of(listener)), "first");
  PUT(connected_to(SOCK_STREAM, port_of(listener)), "second");
  IN_CHILD {
    set_limit(RLIMIT_NOFILE, 3);
    FAILS(accept(listener, NULL, NULL), EMFILE);
  }
  FAILS(accept(listener, nowhere(), &(socklen_t){16}), EFAULT);
  EXPECT_TEXT(take(OK(accept(listener, NULL, NULL)), 10), keeps_input() ? "first" : "second");
}

/* musl's is a loop of sendmsg. */
TEST(batch_stops_at_a_short_message) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  struct mmsghdr messages[] = {
      {.msg_hdr = {.msg_iov = &(struct iovec){map_private(4 * MIB), 4 * MIB}, .msg_iovlen = 1}},
      {.msg_len = 7}};
  EXPECT_EQ(syscall(SYS_sendmmsg, pair.writer, messages, 2, MSG_DONTWAIT), 1);
  EXPECT_LT(messages[0].msg_len, 4 * MIB);
  EXPECT_EQ(messages[1].msg_len, 7);
}

TEST(batch_leaves_its_error_for_the_next_call) {
  struct ends pair = make_socket_pair(SOCK_STREAM);
  struct iovec piece = {(char[8]){0}, 8};
  struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}},
                               {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 2000}}};
  PUT(pair.writer, "x");
  EXPECT_EQ(recvmmsg(pair.reader, messages, 2, 0, NULL), 1);
  FAILS(recv(pair.reader, &(char){0}, 1, MSG_DONTWAIT), EMSGSIZE);
  FAILS(recv(pair.reader, &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
}

TEST(descriptors_in_flight_are_limited) {
  enum { LIMIT = 20 };
  struct ends pair = make_socket_pair(SOCK_STREAM);
  struct {
    struct cmsghdr header;
    int fd;
  } rights = {
      {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS},
      STDIN_FILENO};
  const struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof rights};
  set_limit(RLIMIT_NOFILE, LIMIT);
  become(USER);
  for (int count = 0; count <= LIMIT; count++) OK(sendmsg(pair.writer, &message, 0));
  FAILS(sendmsg(pair.writer, &message, 0), ETOOMANYREFS);
  EXPECT_TEXT(take(pair.reader, 1), "x");
  OK(sendmsg(pair.writer, &message, 0));
}

TEST(failed_connect_frees_its_port) {
  int fd = inet_socket(SOCK_STREAM);
  FAILS(connect(fd, LOOPBACK(port_of(loopback_socket(SOCK_STREAM)))), ECONNREFUSED);
  OK(bind(fd, LOOPBACK(0)));
}
