#include "tests/runner/network.h"

#include <poll.h>

int inet_socket(int type) { return OK(socket(AF_INET, type, 0)); }

int loopback_socket(int type) {
  int fd = inet_socket(type);
  OK(bind(fd, LOOPBACK(0)));
  return fd;
}

int loopback_listener(void) {
  int fd = loopback_socket(SOCK_STREAM);
  OK(listen(fd, SOMAXCONN));
  return fd;
}

int connected_to(int type, int port) {
  int fd = inet_socket(type);
  OK(connect(fd, LOOPBACK(port)));
  return fd;
}

struct ends make_connection(void) {
  int listener = loopback_listener();
  int client = connected_to(SOCK_STREAM, port_of(listener));
  int server = OK(accept(listener, NULL, NULL));
  OK(close(listener));
  return (struct ends){.reader = server, .writer = client};
}

static struct sockaddr_in name_from(__typeof__(getsockname) call, int fd) {
  struct sockaddr_in address;
  socklen_t length = sizeof address;
  OK(call(fd, (struct sockaddr*)&address, &length));
  EXPECT_EQ(length, sizeof address);
  return address;
}

int port_of(int fd) { return ntohs(name_from(getsockname, fd).sin_port); }

const char* address_text(struct sockaddr_in address) {
  static _Thread_local char text[FORMAT_SIZE];
  EXPECT_EQ(address.sin_family, AF_INET);
  return format_into(text, "%s:%d", inet_ntoa(address.sin_addr), ntohs(address.sin_port));
}

const char* own_name(int fd) { return address_text(name_from(getsockname, fd)); }
const char* peer_name(int fd) { return address_text(name_from(getpeername, fd)); }

int get_option(int fd, int level, int name) {
  int value;
  OK(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}));
  return value;
}

void set_option(int fd, int level, int name, int value) {
  OK(setsockopt(fd, level, name, &value, sizeof value));
}

int await_events(int fd, int events) {
  EXPECT_EQ(poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1), 1);
  return ready_events(fd);
}

struct rights {
  struct cmsghdr header;
  int fd;
};

long send_descriptor(int socket, int fd) {
  struct rights rights = {
      {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, fd};
  const struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof rights};
  return sendmsg(socket, &message, 0);
}

int receive_descriptor(int socket) {
  struct rights rights;
  struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                           .msg_iovlen = 1,
                           .msg_control = &rights,
                           .msg_controllen = sizeof rights};
  EXPECT_EQ(recvmsg(socket, &message, 0), 1);
  EXPECT_EQ(rights.header.cmsg_type, SCM_RIGHTS);
  return rights.fd;
}
