/* Does the network stack scale? Each thread plays both a client and a server. */
#include <abel.h>
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "bench/harness.h"
#include "lib/arguments.h"

/* A thread reads what it has itself written, so a message must fit in the sockets' buffers. */
enum { USUAL_MESSAGE = 64, LARGEST_MESSAGE = 16 << 10 };
enum { CLIENT, SERVER };

/* Where clients find this machine. */
static struct in_addr peer;

static int shared_listener;
static struct sockaddr_in shared_address;

static void take_peer(const char* text) {
  if (inet_pton(AF_INET, text, &peer) != 1) {
    errx(EXIT_USAGE, "--address: '%s' is not an IPv4 address", text);
  }
}

static int new_socket(int type) { return MUST(socket(AF_INET, type | O_ANYFD, 0)); }

/* On a free port. `address` says where clients find it. */
static int new_server(int type, struct sockaddr_in* address) {
  const int fd = new_socket(type);
  *address = (struct sockaddr_in){.sin_family = AF_INET};
  if (ntohl(peer.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) address->sin_addr = peer;
  MUST(bind(fd, (struct sockaddr*)address, sizeof *address));
  MUST(getsockname(fd, (struct sockaddr*)address, &(socklen_t){sizeof *address}));
  address->sin_addr = peer;
  if (type == SOCK_STREAM) MUST(listen(fd, MAX_CORES));
  return fd;
}

static int new_client(int type, const struct sockaddr_in* address) {
  const int fd = new_socket(type);
  MUST(connect(fd, (const struct sockaddr*)address, sizeof *address));
  return fd;
}

static int accept_client(int listener) { return MUST(accept4(listener, NULL, NULL, O_ANYFD)); }

static void check_size(struct worker* self) {
  if (self->size > LARGEST_MESSAGE) errx(EXIT_USAGE, "N may be at most %d", LARGEST_MESSAGE);
}

static void send_message(const struct worker* self, int fd) {
  static const char message[LARGEST_MESSAGE];
  MUST_MOVE(write(fd, message, (size_t)self->size), self->size);
}

static void receive_message(const struct worker* self, int fd) {
  char message[LARGEST_MESSAGE];
  for (long left = self->size; left > 0;) {
    const long count = MUST(read(fd, message, (size_t)left));
    if (count == 0) errx(EXIT_FAILURE, "a connection ended in the middle of a message");
    left -= count;
  }
}

static void listen_for_all(int cores) {
  (void)cores;
  shared_listener = new_server(SOCK_STREAM, &shared_address);
}

/* The client that a thread accepts may be another's. Each writes its request before it waits for
 * anything, so all are served. The server closes first, as a web server does. */
static void serve_short_connection(struct worker* self) {
  const int client = new_client(SOCK_STREAM, &shared_address);
  send_message(self, client);

  const int server = accept_client(shared_listener);
  receive_message(self, server);
  send_message(self, server);
  MUST(close(server));

  receive_message(self, client);
  MUST_MOVE(read(client, &(char){0}, 1), 0);
  MUST(close(client));
}

static void open_long_connection(struct worker* self) {
  check_size(self);
  struct sockaddr_in address;
  const int listener = new_server(SOCK_STREAM, &address);
  self->fds[CLIENT] = new_client(SOCK_STREAM, &address);
  self->fds[SERVER] = accept_client(listener);
  MUST(close(listener));
  for (int side = CLIENT; side <= SERVER; side++) {
    MUST(setsockopt(self->fds[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  }
}

static void serve_request(struct worker* self) {
  send_message(self, self->fds[CLIENT]);
  receive_message(self, self->fds[SERVER]);
  send_message(self, self->fds[SERVER]);
  receive_message(self, self->fds[CLIENT]);
}

static void open_datagram_sockets(struct worker* self) {
  check_size(self);
  struct sockaddr_in address;
  self->fds[SERVER] = new_server(SOCK_DGRAM, &address);
  self->fds[CLIENT] = new_client(SOCK_DGRAM, &address);
}

static void serve_datagram(struct worker* self) {
  char message[LARGEST_MESSAGE];
  struct sockaddr sender;
  socklen_t length = sizeof sender;
  const int server = self->fds[SERVER];
  send_message(self, self->fds[CLIENT]);
  MUST_MOVE(recvfrom(server, message, sizeof message, 0, &sender, &length), self->size);
  MUST_MOVE(sendto(server, message, (size_t)self->size, 0, &sender, length), self->size);
  receive_message(self, self->fds[CLIENT]);
}

static const struct mode modes[] = {
    {"connect", "on a new connection, to one listener for all threads", .size = USUAL_MESSAGE,
     .set_up = listen_for_all, .prepare = check_size, .operate = serve_short_connection},
    {"request", "on the thread's own long connection", .size = USUAL_MESSAGE,
     .prepare = open_long_connection, .operate = serve_request},
    {"udp", "between the thread's own two UDP sockets", .size = USUAL_MESSAGE,
     .prepare = open_datagram_sockets, .operate = serve_datagram},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "netbench",
      "Each thread is a client and a server. An operation is a request and a reply, of N bytes.\n"
      "Abel's loopback has no packets: to measure its TCP/IP, boot with ip=mirror, and give\n"
      "--address 192.0.2.2.",
      modes,
  };
  static const struct own_option address = {
      "address", "  --address A       where clients find this machine (default: 127.0.0.1)",
      take_peer};
  peer.s_addr = htonl(INADDR_LOOPBACK);
  return run_benchmark_with(&benchmark, &address, argc, argv);
}
