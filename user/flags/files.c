/* The flags and requests of the calls on files. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "flags/probe.h"

/* AT_EACCESS and AT_REMOVEDIR are one bit, and each means something to one call. */
#define AT_FLAGS "AT_(?!FDCWD|STATX_SYNC_|EACCESS|REMOVEDIR).*"

static int new_memfd(void) { return MUST(memfd_create("", MFD_ALLOW_SEALING)); }

/* Makes "file", and returns its name. */
static const char* a_file(void) {
  MUST(close(new_file()));
  return "file";
}

FAMILY(open, "open openat", "linux/fcntl.h", "O_(?!ACCMODE).*|FASYNC") {
  if (x == O_TMPFILE) return CALL(open, ".", x | O_RDWR, 0600);
  /* Of Linux's file systems in memory, only tmpfs has O_DIRECT. */
  if (x == O_DIRECT) return CALL(open, "/dev/shm/direct", x | O_CREAT, 0600);
  return CALL(open, x == O_DIRECTORY ? "." : a_file(), x, 0600);
}

FAMILY(fcntl, "fcntl", "linux/fcntl.h", "F_(?!..LCK|OWNER_|SEAL_|LINUX_).*") {
  int fds[2];
  MUST(pipe(fds));
  int fd = x == F_GETPIPE_SZ || x == F_SETPIPE_SZ ? fds[0] : new_memfd();
  switch (x) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_SETFD:
    case F_SETFL:
    case F_SETOWN:
    case F_SETSIG:
    case F_ADD_SEALS: return CALL(fcntl, fd, x, 0);
    case F_SETPIPE_SZ: return CALL(fcntl, fd, x, PAGE);
    case F_SETLEASE: return CALL(fcntl, new_file(), x, F_WRLCK);
    case F_NOTIFY: return CALL(fcntl, MUST(open(".", O_RDONLY)), x, DN_CREATE);
    default: return CALL(fcntl, fd, x, buffer);
  }
}

FAMILY(seals, "fcntl: seals", "linux/fcntl.h", "F_SEAL_.*") {
  return CALL(fcntl, new_memfd(), F_ADD_SEALS, x);
}

FAMILY(memfd, "memfd_create", "linux/memfd.h", "MFD_(?!HUGE_).*") {
  return CALL(memfd_create, "", x);
}

FAMILY(statx, "statx", "linux/fcntl.h", AT_FLAGS) {
  return CALL(statx, AT_FDCWD, ".", x, 0, buffer);
}

FAMILY(statx_mask, "statx: fields", "linux/stat.h", "STATX_(?!_|ATTR_|ALL).*") {
  return CALL(statx, AT_FDCWD, ".", 0, x, buffer);
}

FAMILY(fstatat, "newfstatat", "linux/fcntl.h", AT_FLAGS) {
  return CALL(newfstatat, AT_FDCWD, ".", buffer, x);
}

FAMILY(access, "faccessat2", "linux/fcntl.h", AT_FLAGS "|AT_EACCESS") {
  return CALL(faccessat2, AT_FDCWD, ".", 0, x);
}

FAMILY(link, "linkat", "linux/fcntl.h", AT_FLAGS) {
  return CALL(linkat, AT_FDCWD, a_file(), AT_FDCWD, "other", x);
}

FAMILY(unlink, "unlinkat", "linux/fcntl.h", AT_FLAGS "|AT_REMOVEDIR") {
  MUST(mkdir("directory", 0700));
  return CALL(unlinkat, AT_FDCWD, x == AT_REMOVEDIR ? "directory" : a_file(), x);
}

FAMILY(chown, "fchownat", "linux/fcntl.h", AT_FLAGS) {
  return CALL(fchownat, AT_FDCWD, ".", 0, 0, x);
}

FAMILY(utimens, "utimensat", "linux/fcntl.h", AT_FLAGS) {
  return CALL(utimensat, AT_FDCWD, ".", NULL, x);
}

FAMILY(exec, "execveat", "linux/fcntl.h", AT_FLAGS) {
  return CALL(execveat, AT_FDCWD, "/bin/busybox", ((const char*[]){"true", NULL}), NULL, x);
}

FAMILY(rename, "renameat2", "linux/fs.h", "RENAME_.*") {
  enum { EXCHANGE = 2 };
  if (x == EXCHANGE) MUST(mkdir("other", 0700));
  return CALL(renameat2, AT_FDCWD, a_file(), AT_FDCWD, "other", x);
}

FAMILY(preadv2, "preadv2", "linux/fs.h", "RWF_(?!SUPPORTED).*") {
  return CALL(preadv2, new_file(), (&(struct iovec){buffer, 1}), 1, 0, 0, x);
}

FAMILY(pwritev2, "pwritev2", "linux/fs.h", "RWF_(?!SUPPORTED).*") {
  return CALL(pwritev2, new_file(), (&(struct iovec){buffer, 1}), 1, 0, 0, x);
}

FAMILY(fallocate, "fallocate", "linux/falloc.h", "FALLOC_FL_.*") {
  return CALL(fallocate, new_memfd(), x == FALLOC_FL_PUNCH_HOLE ? x | FALLOC_FL_KEEP_SIZE : x, 0,
              PAGE);
}

FAMILY(lseek, "lseek", "linux/fs.h", "SEEK_(?!MAX).*") { return CALL(lseek, new_file(), 0, x); }

FAMILY(flock, "flock", "linux/fcntl.h", "LOCK_.*") {
  enum { SHARED = 1, NONBLOCKING = 4 };
  return CALL(flock, new_file(), x == NONBLOCKING ? x | SHARED : x);
}

FAMILY(fadvise, "fadvise64", "linux/fadvise.h", "POSIX_FADV_.*") {
  return CALL(fadvise64, new_file(), 0, 0, x);
}

FAMILY(sync_range, "sync_file_range", "linux/fs.h", "SYNC_FILE_RANGE_.*") {
  return CALL(sync_file_range, new_file(), 0, 0, x);
}

FAMILY(close_range, "close_range", "linux/close_range.h", "CLOSE_RANGE_.*") {
  return CALL(close_range, 100, 200, x);
}

FAMILY(xattr, "setxattr lsetxattr fsetxattr", "linux/xattr.h", "XATTR_(CREATE|REPLACE)") {
  enum { REPLACE = 2 };
  int fd = new_memfd();
  if (x == REPLACE) MUST(CALL(fsetxattr, fd, "user.name", "x", 1));
  return CALL(fsetxattr, fd, "user.name", "x", 1, x);
}

FAMILY(file_ioctl, "ioctl: files", "linux/fs.h linux/fiemap.h asm/ioctls.h",
       "FI(?!LE_|EMAP_)[A-Z]+|FS_IOC_.*") {
  return CALL(ioctl, new_memfd(), x, buffer);
}

FAMILY(random_ioctl, "ioctl: /dev/random", "linux/random.h", "RND.*") {
  return CALL(ioctl, MUST(open("/dev/urandom", O_RDWR)), x, buffer);
}

FAMILY(getrandom, "getrandom", "linux/random.h", "GRND_.*") {
  return CALL(getrandom, buffer, 1, x);
}

FAMILY(mount, "mount", "linux/mount.h",
       "MS_(?!RMT_|MGC_|KERNMOUNT|SUBMOUNT|NOREMOTELOCK|NOSEC|BORN|ACTIVE|NOUSER).*") {
  MUST(mkdir("source", 0700));
  MUST(mkdir("target", 0700));
  MUST(mount("", x == MS_MOVE ? "source" : "target", "tmpfs", 0, NULL));
  long result = CALL(mount, "source", "target", "tmpfs", x);
  int error = errno;
  while (umount("target") == 0 || umount("source") == 0) continue;
  errno = error;
  return result;
}

FAMILY(umount, "umount2", "sys/mount.h", "U?MO?U?NT_.*") {
  MUST(mkdir("target", 0700));
  MUST(mount("", "target", "tmpfs", 0, NULL));
  /* The first call with MNT_EXPIRE only marks the mount. */
  return CALL(umount2, "target", x) == 0 ? 0 : CALL(umount2, "target", x);
}
