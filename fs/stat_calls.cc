// Calls that ask about a file or a file system.
#include <asm/stat.h>
#include <asm/statfs.h>
#include <linux/mount.h>

#include "fs/user_path.hh"
#include "kernel/proc/syscall.hh"

namespace {

constexpr u64 kBlocksPerPage = kPageSize / 512;
constexpr int kLookupFlags =
    AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE;

// Rounds towards the past.
statx_timestamp split(Nanoseconds time) {
  i64 seconds = time >= 0 ? static_cast<u64>(time) / kSecond : ~(static_cast<u64>(~time) / kSecond);
  return {seconds, static_cast<u32>(time - static_cast<u64>(seconds) * kSecond), 0};
}

Result<long> report(const Status& status, UserOut<struct stat> out) {
  auto accessed = split(status.accessed), modified = split(status.modified),
       changed = split(status.changed);
  struct stat result = {
      .st_dev = status.device,
      .st_ino = status.number,
      .st_nlink = status.links,
      .st_mode = status.mode,
      .st_uid = status.user,
      .st_gid = status.group,
      .st_rdev = status.represented_device,
      .st_size = static_cast<i64>(status.size),
      .st_blksize = kPageSize,
      .st_blocks = static_cast<i64>(status.pages * kBlocksPerPage),
      .st_atime = static_cast<u64>(accessed.tv_sec),
      .st_atime_nsec = accessed.tv_nsec,
      .st_mtime = static_cast<u64>(modified.tv_sec),
      .st_mtime_nsec = modified.tv_nsec,
      .st_ctime = static_cast<u64>(changed.tv_sec),
      .st_ctime_nsec = changed.tv_nsec,
  };
  return zero_or_error(out.store(result));
}

// glibc's fstat is a call with an empty path, which needs no walk.
Result<> describe_at(Task& task, int directory, UserString path, int flags, Status& status,
                     u32 fields) {
  if (flags & ~kLookupFlags) return Error(EINVAL);
  if (flags & AT_EMPTY_PATH && (!path || TRY(path.load()) == 0)) {
    if (directory == AT_FDCWD) {
      task.fs().working_directory().describe(status, fields);
    } else {
      TRY(task.fds().get_any(directory))->describe(status, fields);
    }
  } else {
    TRY(inode_at(task, directory, path, flags))->describe(status, fields);
  }
  return {};
}

Result<long> report_file_system(const Inode& inode, UserOut<struct statfs> out) {
  // statfs has its own names for the MS_ flags, with the same values, and a bit to vouch for them.
  constexpr long kFlagsAreValid = 0x20;
  const FileSystem& file_system = inode.file_system();
  MemoryUsage memory = inode.is_stored() ? memory_usage() : MemoryUsage{};
  auto total = static_cast<long>(memory.total_pages),
       free = static_cast<long>(memory.free_for_files);
  return zero_or_error(out.store({
      .f_type = file_system.magic,
      .f_bsize = kPageSize,
      .f_blocks = total,
      .f_bfree = free,
      .f_bavail = free,
      .f_files = total,
      .f_ffree = free,
      .f_fsid = {{static_cast<int>(file_system.device), 0}},
      .f_namelen = Name::kMaxLength,
      .f_frsize = kPageSize,
      .f_flags = file_system.flags.load(relaxed) | kFlagsAreValid,
  }));
}

}  // namespace

[[gnu::flatten]] SYSCALL(fstat, int fd, UserOut<struct stat> out) {
  Status status;
  TRY(task.fds().get_any(fd))->describe(status, STATX_BASIC_STATS);
  return report(status, out);
}

[[gnu::flatten]] SYSCALL(fstatx, int fd, UserOut<struct stat> out, u32 fields) {
  if (fields & ~FSTATX_ALL) return Error(EINVAL);
  Status status;
  TRY(task.fds().get_any(fd))->describe(status, fields);
  status.keep_only(fields);
  return report(status, out);
}

[[gnu::flatten]] SYSCALL(newfstatat, int directory, UserString path, UserOut<struct stat> out,
                         int flags) {
  Status status;
  TRY(describe_at(task, directory, path, flags, status, STATX_BASIC_STATS));
  return report(status, out);
}
SYSCALL(stat, UserString path, UserOut<struct stat> out) {
  return sys_newfstatat(task, AT_FDCWD, path, out, 0);
}
SYSCALL(lstat, UserString path, UserOut<struct stat> out) {
  return sys_newfstatat(task, AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);
}

[[gnu::flatten]] SYSCALL(statx, int directory, UserString path, int flags, u32 fields,
                         UserOut<struct statx> out) {
  if (fields & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) {
    return Error(EINVAL);
  }
  // These cost nothing, and no call that commutes with this one writes their line.
  fields =
      (fields & STATX_BASIC_STATS) | STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO;
  Status status;
  TRY(describe_at(task, directory, path, flags, status, fields));
  return zero_or_error(out.store({
      .stx_mask = fields,
      .stx_blksize = kPageSize,
      .stx_nlink = status.links,
      .stx_uid = status.user,
      .stx_gid = status.group,
      .stx_mode = static_cast<u16>(status.mode),
      .stx_ino = status.number,
      .stx_size = status.size,
      .stx_blocks = status.pages * kBlocksPerPage,
      .stx_atime = split(status.accessed),
      .stx_ctime = split(status.changed),
      .stx_mtime = split(status.modified),
      .stx_rdev_major = major_of(status.represented_device),
      .stx_rdev_minor = minor_of(status.represented_device),
      .stx_dev_major = major_of(status.device),
      .stx_dev_minor = minor_of(status.device),
  }));
}

SYSCALL(statfs, UserString path, UserOut<struct statfs> out) {
  return report_file_system(*TRY(inode_at(task, AT_FDCWD, path)), out);
}
SYSCALL(fstatfs, int fd, UserOut<struct statfs> out) {
  return report_file_system(*TRY(TRY(task.fds().get_any(fd))->location()).inode, out);
}

[[gnu::flatten]] SYSCALL(faccessat2, int directory, UserString path, u32 wanted, int flags) {
  if (wanted & ~(kMayRead | kMayWrite | kMayExecute)) return Error(EINVAL);
  if (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  const Credentials* who = &task.credentials();
  Ref<Credentials> real;
  if (!(flags & AT_EACCESS) &&
      (who->user.real != who->user.effective || who->group.real != who->group.effective)) {
    real = TRY(who->copy());
    real->user.effective = real->user.real;
    real->group.effective = real->group.real;
    who = real.get();
  }
  Inode& inode = *TRY(locate_at(task, directory, path, flags, *who)).inode;
  if (wanted & kMayExecute && inode.as_regular() && inode.file_system().flags & MS_NOEXEC) {
    return Error(EACCES);
  }
  return zero_or_error(inode.permit(*who, wanted));
}
SYSCALL(faccessat, int directory, UserString path, u32 wanted) {
  return sys_faccessat2(task, directory, path, wanted, 0);
}
SYSCALL(access, UserString path, u32 wanted) {
  return sys_faccessat2(task, AT_FDCWD, path, wanted, 0);
}
