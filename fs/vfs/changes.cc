#include "fs/vfs/changes.hh"

// Under MS_RELATIME a read has to look at the times that writes set, so the two share a line.
[[gnu::noinline]] bool changes::wants_access_time(Inode& inode, u32 mount_flags) {
  constexpr i64 kDay = 24L * 60 * 60;
  if (mount_flags & (MS_NOATIME | Mount::kReadOnly)) return false;
  if (mount_flags & MS_NODIRATIME && inode.is_directory()) return false;
  if (!(mount_flags & MS_RELATIME)) return true;
  Status status;
  inode.describe(status, STATX_ATIME | STATX_MTIME | STATX_CTIME);
  Timestamp accessed = make_timestamp(status.st_atime, status.st_atime_nsec);
  return accessed <= make_timestamp(status.st_mtime, status.st_mtime_nsec) ||
         accessed <= make_timestamp(status.st_ctime, status.st_ctime_nsec) ||
         seconds_of(timestamp_now()) - seconds_of(accessed) >= kDay;
}
