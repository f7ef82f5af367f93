/* O_ANYFD and SOCK_UNORDERED only permit more outcomes, so on Linux it is right to drop them. */
#include <abel.h>

#include "kernel.h"

/* Here the names mean the C library's functions. */
#undef pipe2
#undef socket
#undef socketpair
#undef accept4

enum { SOCKET_EXTENSIONS = O_ANYFD | SOCK_UNORDERED };

/* Whether a call failed just because Linux does not know the extension flags that it carried. */
static bool refused(int result, int extensions) {
  return result < 0 && errno == EINVAL && extensions != 0 && !abel_is_native();
}

int abel_pipe2(int fds[2], int flags) {
  if (!known_to_be_linux()) {
    int result = pipe2(fds, flags);
    if (!refused(result, flags & O_ANYFD)) return result;
  }
  return pipe2(fds, flags & ~O_ANYFD);
}

int abel_socket(int domain, int type, int protocol) {
  if (!known_to_be_linux()) {
    int result = socket(domain, type, protocol);
    if (!refused(result, type & SOCKET_EXTENSIONS)) return result;
  }
  return socket(domain, type & ~SOCKET_EXTENSIONS, protocol);
}

int abel_socketpair(int domain, int type, int protocol, int fds[2]) {
  if (!known_to_be_linux()) {
    int result = socketpair(domain, type, protocol, fds);
    if (!refused(result, type & SOCKET_EXTENSIONS)) return result;
  }
  return socketpair(domain, type & ~SOCKET_EXTENSIONS, protocol, fds);
}

int abel_accept4(int fd, struct sockaddr* address, socklen_t* length, int flags) {
  if (!known_to_be_linux()) {
    int result = accept4(fd, address, length, flags);
    if (!refused(result, flags & O_ANYFD)) return result;
  }
  return accept4(fd, address, length, flags & ~O_ANYFD);
}
