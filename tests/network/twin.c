/* Talks to this machine's twin in the mirror, so that everything passes through lwIP. The argument
 * names a check. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static struct sockaddr_in server = {.sin_family = AF_INET};
static int cores;

static void move_to(int core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core, &set);
  CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

static int bind_to(int fd, in_port_t port) {
  const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = port};
  return bind(fd, (const struct sockaddr*)&address, sizeof address);
}

static in_port_t port_of(int fd) {
  struct sockaddr_in address = {0};
  CHECK(getsockname(fd, (struct sockaddr*)&address, &(socklen_t){sizeof address}) == 0);
  return address.sin_port;
}

static int new_listener(int shares_port) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shares_port, sizeof shares_port) == 0);
  CHECK(bind_to(fd, server.sin_port) == 0 && listen(fd, SOMAXCONN) == 0);
  server.sin_port = port_of(fd);
  return fd;
}

static int new_client(void) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(fd, (struct sockaddr*)&server, sizeof server) == 0);
  return fd;
}

static int is_readable(int fd, int milliseconds) {
  return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1;
}

static void reap(void) {
  int status = 0;
  CHECK(wait(&status) > 0 && status == 0);
}

static unsigned char byte_at(long position) { return (unsigned char)(position * position >> 5); }

/* Writes of every size make segments of copied bytes, of slices of pages, and of both. */
static void stream(void) {
  enum { TOTAL = 6 << 20, LARGEST = 70000 };
  static unsigned char bytes[LARGEST];
  const int listener = new_listener(0);
  if (fork() == 0) {
    const int fd = new_client();
    unsigned seed = 1;
    for (long sent = 0, size = 0; sent < TOTAL; sent += size) {
      size = 1 + rand_r(&seed) % (LARGEST >> rand_r(&seed) % 12);
      if (size > TOTAL - sent) size = TOTAL - sent;
      for (long index = 0; index < size; index++) bytes[index] = byte_at(sent + index);
      CHECK(write(fd, bytes, size) == size);
      if (rand_r(&seed) % 64 == 0) move_to(rand_r(&seed) % cores);
    }
    _exit(0);
  }
  const int fd = accept(listener, NULL, NULL);
  long received = 0;
  for (long size = 0; (size = read(fd, bytes, 1 + received % LARGEST)) > 0;) {
    for (long index = 0; index < size; index++) CHECK(bytes[index] == byte_at(received++));
  }
  CHECK(received == TOTAL);
  reap();
}

/* A connection reaches a sleeper on another core, and one that polls. */
static void stealing(void) {
  const int listener = new_listener(0);
  if (fork() == 0) {
    move_to(0);
    for (int count = 0; count < 2 * cores; count++) {
      if (count >= cores) CHECK(is_readable(listener, -1));
      CHECK(close(accept(listener, NULL, NULL)) == 0);
    }
    _exit(0);
  }
  for (int count = 0; count < 2 * cores; count++) {
    move_to(count % cores);
    usleep(10000);
    CHECK(read(new_client(), &(char){0}, 1) == 0);
  }
  reap();
}

/* An acceptor whose own core always has a connection still gets to those of another. */
static void neglect(void) {
  const int listener = new_listener(0);
  move_to(1);
  const in_port_t neglected = port_of(new_client());
  usleep(100000);
  new_client();
  move_to(0);
  new_client();
  struct sockaddr_in client = {0};
  CHECK(accept(listener, (struct sockaddr*)&client, &(socklen_t){sizeof client}) >= 0);
  CHECK(client.sin_port == neglected);
}

static void shared_port(void) {
  static int listeners[CPU_SETSIZE];
  for (int core = 0; core < cores; core++) move_to(core), listeners[core] = new_listener(1);
  for (int count = 0; count < 8 * cores; count++) {
    if (count == 4 * cores) server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    move_to(count % cores);
    new_client();
    CHECK(is_readable(listeners[count % cores], 20000));
    CHECK(accept(listeners[count % cores], NULL, NULL) >= 0);
  }
}

/* More than there are ports whose replies come to this core. */
static void ports(void) {
  const int wanted = 28160 / cores + 200;
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3L * wanted, 3L * wanted}) == 0);
  move_to(0);
  const int listener = new_listener(0);
  static char is_used[1 << 16];
  in_port_t port = 0;
  for (int count = 0; count < wanted; count++) {
    port = port_of(new_client());
    CHECK(!is_used[port]++ && accept(listener, NULL, NULL) >= 0);
  }
  CHECK(bind_to(socket(AF_INET, SOCK_STREAM, 0), port) < 0 && errno == EADDRINUSE);
  for (int count = 0; count < 100; count++) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind_to(fd, 0) == 0 && !is_used[port_of(fd)]);
  }
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } checks[] = {{"stream", stream},
                {"stealing", stealing},
                {"neglect", neglect},
                {"ports", ports},
                {"shared-port", shared_port}};
  cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
  CHECK(inet_pton(AF_INET, "192.0.2.2", &server.sin_addr) == 1);
  for (size_t index = 0; argc == 2 && index < sizeof checks / sizeof *checks; index++) {
    if (strcmp(argv[1], checks[index].name) == 0) return checks[index].run(), 0;
  }
  errx(2, "no such check");
}
