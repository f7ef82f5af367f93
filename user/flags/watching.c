/* The flags of watches, restricted walks, handles, chattr and adjtimex. */
#include <fcntl.h>
#include <sys/timex.h>

#include "flags/probe.h"

FAMILY(inotify_init, "inotify_init1", "linux/inotify.h linux/fcntl.h", "IN_(CLOEXEC|NONBLOCK)") {
  return CALL(inotify_init1, x);
}

FAMILY(inotify, "inotify_add_watch", "linux/inotify.h",
       "IN_(?!CLOEXEC|NONBLOCK|ALL_EVENTS|MOVE$|CLOSE$).*") {
  return CALL(inotify_add_watch, MUST(CALL(inotify_init1, 0)), ".", x);
}

FAMILY(resolve, "openat2: resolving", "linux/openat2.h", "RESOLVE_.*") {
  const long how[] = {O_RDONLY, 0, x};
  return CALL(openat2, AT_FDCWD, ".", how, sizeof how);
}

FAMILY(inode_flags, "ioctl: FS_IOC_SETFLAGS", "linux/fs.h", "FS_(?!RESERVED|BTREE).*_FL") {
  enum { SET_FLAGS = 0x40086602 };
  int fd = MUST(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
  return CALL(ioctl, fd, SET_FLAGS, &x);
}

/* Each asks for a change, where it can. */
FAMILY(adjtimex, "adjtimex clock_adjtime", "linux/timex.h", "ADJ_.*") {
  struct timex request = {.modes = (unsigned)x,
                          .offset = 1,
                          .freq = 1,
                          .constant = 2,
                          .status = STA_UNSYNC,
                          .tick = 10001};
  if (x == ADJ_OFFSET_SS_READ) request.offset = 0;
  long state = CALL(adjtimex, &request);
  if (x == ADJ_TICK) CALL(adjtimex, (&(struct timex){.modes = ADJ_TICK, .tick = 10000}));
  return state;
}
