/* Abel's commutative extensions to POSIX. Link with libabel.a.
 *
 * Everything here also works on Linux, where it falls back to the nearest standard call. The
 * library also replaces posix_spawn and posix_spawnp, which <spawn.h> declares as usual. */
#ifndef ABEL_H
#define ABEL_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <abel/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the running kernel has the extensions. Asks it at most once. */
bool abel_is_native(void);

/* Like fstat, but reads only `fields`, a union of FSTATX_ bits. The other fields are zero. */
int fstatx(int fd, struct stat* status, unsigned fields);

/* Like munmap, but other cores may still reach the range for a few milliseconds. */
int munmap_async(void* address, size_t length);

/* Linux's open ignores O_ANYFD. These four calls reject it there, and so need a wrapper. */
int abel_pipe2(int fds[2], int flags);
int abel_socket(int domain, int type, int protocol);
int abel_socketpair(int domain, int type, int protocol, int fds[2]);
int abel_accept4(int fd, struct sockaddr* address, socklen_t* length, int flags);

#define pipe2(fds, flags) abel_pipe2(fds, flags)
#define socket(domain, type, protocol) abel_socket(domain, type, protocol)
#define socketpair(domain, type, protocol, fds) abel_socketpair(domain, type, protocol, fds)
#define accept4(fd, address, length, flags) abel_accept4(fd, address, length, flags)

#ifdef __cplusplus
}
#endif

#endif
