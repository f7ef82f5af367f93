// Leases on whole files, as fcntl grants them: the holder gets a signal when somebody else opens or
// truncates the file, and that call waits until the holder has given way.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/lib/setting.hh"

class Task;

inline constinit Setting leases_are_enabled(1, 0, 1);
// After this many seconds a lease that is in somebody's way is broken by force. Zero is never.
inline constinit Setting lease_break_seconds(45, 0, INT32_MAX);

// F_SETLEASE. `fd` is what its signals will name. It may sleep.
Result<> set_lease(Task& task, File& file, int fd, int type);
// F_GETLEASE. Of a lease that is being broken, it gives the type that is demanded.
int lease_of(File& file);

struct LeaseStatus {
  const File* file;  // only compared
  int pid, type;
  bool is_breaking;
};
// For /proc: the inode's lease with so many before it.
std::optional<LeaseStatus> nth_lease(const Inode& inode, size_t skipped);
