#include <abel.h>
#include <sys/syscall.h>

#include "kernel.h"

static void keep_only(struct stat* status, unsigned fields) {
  if (!(fields & FSTATX_TYPE)) status->st_mode &= ~S_IFMT;
  if (!(fields & FSTATX_MODE)) status->st_mode &= S_IFMT;
  if (!(fields & FSTATX_NLINK)) status->st_nlink = 0;
  if (!(fields & FSTATX_UID)) status->st_uid = 0;
  if (!(fields & FSTATX_GID)) status->st_gid = 0;
  if (!(fields & FSTATX_ATIME)) status->st_atim = (struct timespec){0};
  if (!(fields & FSTATX_MTIME)) status->st_mtim = (struct timespec){0};
  if (!(fields & FSTATX_CTIME)) status->st_ctim = (struct timespec){0};
  if (!(fields & FSTATX_INO)) status->st_ino = 0;
  if (!(fields & FSTATX_SIZE)) status->st_size = 0;
  if (!(fields & FSTATX_BLOCKS)) status->st_blocks = 0;
}

/* Linux's statx reads every field whatever the mask, so plain fstat is its cheaper call. */
__attribute__((noinline)) static int fstatx_on_linux(int fd, struct stat* status, unsigned fields) {
  if (fields & ~FSTATX_ALL) return c_result(-EINVAL);
  long result = raw_call(SYS_fstat, fd, (long)status, 0);
  if (result == 0) keep_only(status, fields);
  return c_result(result);
}

int fstatx(int fd, struct stat* status, unsigned fields) {
  long result = native_call(ABEL_SYS_fstatx, fd, (long)status, fields);
  return result == -ENOSYS ? fstatx_on_linux(fd, status, fields) : c_result(result);
}
