/* Where the names in fuzz programs get their numbers. */
#include <abel/abi.h>
#include <abel/check.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <asm/prctl.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/falloc.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/mempolicy.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#ifndef STATX_TYPE
#include <linux/stat.h>
#endif

#include "fuzz/layout.h"
#include "lib/futex.h"

#define SYS_fchmodat2 452 /* it is newer than the headers */
#define SYS_fstatx ABEL_SYS_fstatx
#define SYS_check ABEL_SYS_check
#define SYS_spawn ABEL_SYS_spawn
#define SYS_munmap_async ABEL_SYS_munmap_async
