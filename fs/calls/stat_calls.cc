// Calls that ask about a file or a file system.
#include <asm/statfs.h>
#include <linux/mount.h>

#include "fs/calls/user_path.hh"
#include "fs/memfs/directory.hh"
#include "fs/memfs/regular_file.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr int kLookupFlags =
    AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE;

Result<long> report(const Status& status, UserOut<struct stat> out) {
  return zero_or_error(out.store(status));
}

// Clears the fields that describe() fills in unasked.
void keep_only(Status& status, u32 fields) {
  constexpr u32 kUnasked = STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO | STATX_SIZE;
  if ((fields & kUnasked) == kUnasked) return;
  status.st_mode &= (fields & STATX_TYPE ? S_IFMT : 0) | (fields & STATX_MODE ? ~S_IFMT : 0);
  if (!(fields & STATX_UID)) status.st_uid = 0;
  if (!(fields & STATX_GID)) status.st_gid = 0;
  if (!(fields & STATX_INO)) status.st_ino = 0;
  if (!(fields & STATX_SIZE)) status.st_size = 0;
}

statx_timestamp statx_time(u64 seconds, u64 nanoseconds) {
  return {static_cast<i64>(seconds), static_cast<u32>(nanoseconds), 0};
}

// glibc's fstat is a call with an empty path, which needs no walk.
Result<> describe_at(Task& task, int directory, UserString path, int flags, Status& status,
                     u32 fields) {
  if (flags & ~kLookupFlags) return Error(EINVAL);
  Inode* inode = nullptr;
  if (!(flags & AT_EMPTY_PATH) || (path && TRY(path.load()) != 0)) {
    inode = TRY(inode_at(task, directory, path, flags));
  } else if (directory == AT_FDCWD) {
    inode = &task.fs().working_directory();
  } else {
    TRY(task.fds().get_any(directory))->describe(status, fields);
    return {};
  }
  inode->describe(status, fields);
  return {};
}

Result<long> report_file_system(const Inode& inode, UserOut<struct statfs> out) {
  // statfs has its own names for the MS_ flags, with the same values, and a bit to vouch for them.
  constexpr long kFlagsAreValid = 0x20;
  const FileSystem& file_system = inode.file_system();
  MemoryUsage memory = inode.is_stored() ? memory_usage() : MemoryUsage{};
  auto total = static_cast<long>(memory.total_pages),
       free = static_cast<long>(memory.free_for_files);
  // Only memory limits the number of files. As on tmpfs, the root and each name use up one.
  auto files = static_cast<long>(memory.total_pages * (kPageSize / sizeof(RegularFile)));
  long used = files ? static_cast<long>(1 + count_names(file_system)) : 0;
  return zero_or_error(out.store({
      .f_type = file_system.magic,
      .f_bsize = kPageSize,
      .f_blocks = total,
      .f_bfree = free,
      .f_bavail = free,
      .f_files = files,
      .f_ffree = std::max(files - used, 0L),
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
  keep_only(status, fields);
  return report(status, out);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(newfstatat, int directory, UserString path,
                                    UserOut<struct stat> out, int flags) {
  Status status;
  TRY(describe_at(task, directory, path, flags, status, STATX_BASIC_STATS));
  return report(status, out);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(stat, UserString path, UserOut<struct stat> out) {
  return sys_newfstatat(task, AT_FDCWD, path, out, 0);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(lstat, UserString path, UserOut<struct stat> out) {
  return sys_newfstatat(task, AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);
}

REPEATABLE_SYSCALL(statx, int directory, UserString path, int flags, u32 fields,
                   UserOut<struct statx> out) {
  if (fields & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) {
    return Error(EINVAL);
  }
  if (fields == 0) fields = STATX_BASIC_STATS;
  // These cost nothing, and no call that commutes with this one writes their line.
  fields =
      (fields & STATX_BASIC_STATS) | STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO;
  Status status;
  TRY(describe_at(task, directory, path, flags, status, fields));
  return zero_or_error(out.store({
      .stx_mask = fields,
      .stx_blksize = kPageSize,
      .stx_nlink = static_cast<u32>(status.st_nlink),
      .stx_uid = status.st_uid,
      .stx_gid = status.st_gid,
      .stx_mode = static_cast<u16>(status.st_mode),
      .stx_ino = status.st_ino,
      .stx_size = static_cast<u64>(status.st_size),
      .stx_blocks = static_cast<u64>(status.st_blocks),
      .stx_atime = statx_time(status.st_atime, status.st_atime_nsec),
      .stx_ctime = statx_time(status.st_ctime, status.st_ctime_nsec),
      .stx_mtime = statx_time(status.st_mtime, status.st_mtime_nsec),
      .stx_rdev_major = major_of(status.st_rdev),
      .stx_rdev_minor = minor_of(status.st_rdev),
      .stx_dev_major = major_of(status.st_dev),
      .stx_dev_minor = minor_of(status.st_dev),
  }));
}

REPEATABLE_SYSCALL(statfs, UserString path, UserOut<struct statfs> out) {
  return report_file_system(*TRY(inode_at(task, AT_FDCWD, path)), out);
}
REPEATABLE_SYSCALL(fstatfs, int fd, UserOut<struct statfs> out) {
  return report_file_system(*TRY(TRY(task.fds().get_any(fd))->location()).inode, out);
}

REPEATABLE_SYSCALL(faccessat2, int directory, UserString path, u32 wanted, int flags) {
  if (wanted & ~(kMayRead | kMayWrite | kMayExecute)) return Error(EINVAL);
  if (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  const Credentials* who = &task.credentials();
  Ref<Credentials> real;
  if (!(flags & AT_EACCESS) &&
      (who->user.fs != who->user.real || who->group.fs != who->group.real)) {
    real = TRY(who->copy());
    real->user.fs = real->user.real;
    real->group.fs = real->group.real;
    who = real.get();
  }
  Inode& inode = *TRY(locate_at(task, directory, path, flags, *who)).inode;
  if (wanted & kMayExecute && inode.as_regular() && inode.file_system().flags & MS_NOEXEC) {
    return Error(EACCES);
  }
  return zero_or_error(inode.permit(*who, wanted));
}
REPEATABLE_SYSCALL(faccessat, int directory, UserString path, u32 wanted) {
  return sys_faccessat2(task, directory, path, wanted, 0);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(access, UserString path, u32 wanted) {
  return sys_faccessat2(task, AT_FDCWD, path, wanted, 0);
}
