/* Shorthand for sockets, and for TCP and UDP on the loopback interface. */
#ifndef USER_TESTS_RUNNER_NETWORK_H
#define USER_TESTS_RUNNER_NETWORK_H

#include <arpa/inet.h>
#include <netinet/in.h>

#include "tests/runner/files.h"

/* The last two arguments of bind, connect and sendto. */
#define INET(address, port)                                                                 \
  (struct sockaddr*)&(struct sockaddr_in){AF_INET, htons(port), {inet_addr(address)}, {0}}, \
      sizeof(struct sockaddr_in)
#define LOOPBACK(port) INET("127.0.0.1", port)

int inet_socket(int type);
/* These are bound to a free port on 127.0.0.1. */
int loopback_socket(int type);
int loopback_listener(void);

int connected_to(int type, int port);
/* The writer is the client. */
struct ends make_connection(void);

int port_of(int fd);
/* Each gives text such as "127.0.0.1:80", which lasts until the thread's next such call. */
const char* address_text(struct sockaddr_in address);
const char* own_name(int fd);
const char* peer_name(int fd);

int get_option(int fd, int level, int name);
void set_option(int fd, int level, int name, int value);

/* One descriptor, with one byte, through a Unix socket. */
long send_descriptor(int socket, int fd);
int receive_descriptor(int socket);

/* Waits for any of the events, and returns all that ready_events then reports. */
int await_events(int fd, int events);

#endif
