/* Abel's additions to the Linux x86-64 system call ABI.
 *
 * The kernel and libc/ both include this file. Programs include <abel.h>,
 * whose functions also work on Linux. */
#ifndef ABEL_ABI_H
#define ABEL_ABI_H

#include <stdint.h>

/* Call numbers, well clear of Linux's, which answers them with ENOSYS. */
#define ABEL_SYS_fstatx 1024       /* (int fd, struct stat *, unsigned fields) */
#define ABEL_SYS_spawn 1025        /* (const struct abel_spawn *); returns the pid */
#define ABEL_SYS_munmap_async 1026 /* (void *address, size_t length) */

/* For open, pipe2, socket, socketpair and accept4: any free descriptor will do. */
#define O_ANYFD 0x40000000

/* For personality(2): every call that makes a descriptor, except dup and F_DUPFD, acts as if it had
 * O_ANYFD while the three standard streams are open. */
#define ABEL_PERSONALITY_ANYFD 0x40000000

/* For socket and socketpair, with SOCK_DGRAM: messages may arrive in any order. */
#define SOCK_UNORDERED 0x20000000

/* An ioctl on an open file, with no argument: from now on keep the file's link
 * count in one shared word, which makes fstat cheap and link contended. */
#define ABEL_IOC_SHARE_NLINK 0xab01

/* The fields of fstatx. Each has the value of the STATX_ bit of the same name.
 * A field that was not asked for reads as zero. */
#define FSTATX_TYPE 0x001U
#define FSTATX_MODE 0x002U
#define FSTATX_NLINK 0x004U
#define FSTATX_UID 0x008U
#define FSTATX_GID 0x010U
#define FSTATX_ATIME 0x020U
#define FSTATX_MTIME 0x040U
#define FSTATX_CTIME 0x080U
#define FSTATX_INO 0x100U
#define FSTATX_SIZE 0x200U
#define FSTATX_BLOCKS 0x400U
#define FSTATX_ALL 0x7ffU

/* Kinds of file action. */
#define ABEL_SPAWN_CLOSE 1  /* close fd, if it is open */
#define ABEL_SPAWN_DUP2 2   /* dup2(source, fd); if equal, clear close-on-exec */
#define ABEL_SPAWN_OPEN 3   /* open(path, flags, mode) as fd */
#define ABEL_SPAWN_CHDIR 4  /* chdir(path) */
#define ABEL_SPAWN_FCHDIR 5 /* fchdir(fd) */

struct abel_spawn_action {
  int32_t kind;
  int32_t fd;
  int32_t source;
  int32_t flags;
  uint32_t mode;
  const char* path;
};

/* Attributes. Each has the value of the POSIX_SPAWN_ flag of the same name. */
#define ABEL_SPAWN_RESETIDS 0x01U
#define ABEL_SPAWN_SETPGROUP 0x02U
#define ABEL_SPAWN_SETSIGDEF 0x04U
#define ABEL_SPAWN_SETSIGMASK 0x08U
#define ABEL_SPAWN_SETSID 0x80U
/* `path` is several strings, one after another, and then an empty one. Each is tried as execvp
 * tries them. */
#define ABEL_SPAWN_SEARCH 0x10000U

struct abel_spawn {
  const char* path;
  char* const* argv;
  char* const* envp;
  const struct abel_spawn_action* actions;
  uint32_t action_count;
  uint32_t flags;
  int32_t process_group;
  uint64_t signal_mask; /* bit n - 1 stands for signal n */
  uint64_t default_signals;
};

#endif
