/* Pipes, Unix sockets and the loopback network, with both ends in one thread. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "bench/calls/calls.h"

struct listener {
  int fd;
  socklen_t length;
  union {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_un local;
  } address;
};

static void close_both(struct worker* self) {
  MUST(close(self->fds[0]));
  MUST(close(self->fds[1]));
}

static void transfer(struct worker* self) {
  MUST_MOVE(write(self->fds[1], self->state, self->size), self->size);
  long left = self->size;
  while (left > 0) left -= MUST(read(self->fds[0], self->state, left));
}

static void open_pipe(struct worker* self) {
  own_memory(self);
  MUST(pipe(self->fds));
}

static void make_pipe(struct worker* self) {
  MUST(pipe(self->fds));
  close_both(self);
}

static void open_stream_pair(struct worker* self) {
  own_memory(self);
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, self->fds));
}

static void open_datagram_pair(struct worker* self) {
  own_memory(self);
  MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, self->fds));
}

static void make_pair(struct worker* self) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, self->fds));
  close_both(self);
}

static void pass_descriptor(struct worker* self) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
  } control = {
      {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  int* fd = (int*)CMSG_DATA(&control.header);
  *fd = STDIN_FILENO;
  struct msghdr message = {.msg_iov = &(struct iovec){self->state, self->size},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  MUST_MOVE(sendmsg(self->fds[1], &message, 0), self->size);
  MUST_MOVE(recvmsg(self->fds[0], &message, 0), self->size);
  MUST(close(*fd));
}

static struct listener* bind_new(struct worker* self, int family, int type) {
  struct listener* bound = self->state = map_memory(NULL, sizeof *bound, READ_WRITE);
  bound->fd = MUST(socket(family, type, 0));
  bound->address.any.sa_family = family;
  bound->length = sizeof bound->address;
  if (family == AF_INET) {
    bound->address.inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  } else {
    strlcpy(bound->address.local.sun_path, self->name, sizeof bound->address.local.sun_path);
    bound->length = sizeof bound->address.local;
  }
  MUST(bind(bound->fd, &bound->address.any, bound->length));
  MUST(getsockname(bound->fd, &bound->address.any, &bound->length));
  if (type == SOCK_STREAM) MUST(listen(bound->fd, 1));
  return bound;
}

static void listen_locally(struct worker* self) { bind_new(self, AF_UNIX, SOCK_STREAM); }

static void listen_for_tcp(struct worker* self) { bind_new(self, AF_INET, SOCK_STREAM); }

static int dial(const struct listener* listener, int type) {
  int fd = MUST(socket(listener->address.any.sa_family, type, 0));
  MUST(connect(fd, &listener->address.any, listener->length));
  return fd;
}

static void connect_and_accept(struct worker* self) {
  const struct listener* listener = self->state;
  self->fds[1] = dial(listener, SOCK_STREAM);
  self->fds[0] = MUST(accept(listener->fd, NULL, NULL));
}

static void make_connection(struct worker* self) {
  connect_and_accept(self);
  close_both(self);
}

void open_tcp(struct worker* self) {
  listen_for_tcp(self);
  connect_and_accept(self);
  MUST(setsockopt(self->fds[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  own_memory(self);
}

static void open_udp(struct worker* self) {
  const struct listener* bound = bind_new(self, AF_INET, SOCK_DGRAM);
  self->fds[0] = bound->fd;
  self->fds[1] = dial(bound, SOCK_DGRAM);
  own_memory(self);
}

const struct mode stream_modes[] = {
    {"pipe", "pipe write + read, N bytes", .size = 1, .prepare = open_pipe, .operate = transfer},
    {"pipe-new", "pipe + close + close", .operate = make_pipe},
    {"unix", "Unix stream write + read, N bytes", .size = 1, .prepare = open_stream_pair,
     .operate = transfer},
    {"unix-datagram", "Unix datagram write + read, N bytes", .size = 1,
     .prepare = open_datagram_pair, .operate = transfer},
    {"unix-rights", "send, receive and close a descriptor, with N bytes", .size = 1,
     .prepare = open_stream_pair, .operate = pass_descriptor},
    {"unix-pair", "socketpair + close + close", .operate = make_pair},
    {"unix-connect", "socket + connect + accept + close + close", .prepare = listen_locally,
     .operate = make_connection},
    {"tcp", "loopback TCP write + read, N bytes", .size = 1, .prepare = open_tcp,
     .operate = transfer},
    {"tcp-connect", "socket + connect + accept + close + close", .prepare = listen_for_tcp,
     .operate = make_connection},
    {"udp", "loopback UDP write + read, N bytes", .size = 1, .prepare = open_udp,
     .operate = transfer},
    {0},
};
