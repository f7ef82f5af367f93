// Calls that ask about a file or a file system.
#include "fs/calls/stat_calls.hh"

#include <asm/statfs.h>
#include <linux/mount.h>
#include <linux/securebits.h>

#include "fs/vfs/inode_flags.hh"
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

// glibc's fstat is a call with an empty path, which needs no walk. Returns the path, unless it is a
// descriptor's that has none.
Result<Path> describe_at(Task& task, int directory, auto path, int flags, Status& status,
                         u32 fields) {
  if (flags & ~kLookupFlags) return Error(EINVAL);
  Path found;
  if (!(flags & AT_EMPTY_PATH) || (path && TRY(path.load()) != 0)) {
    found = TRY(path_at(task, directory, path, flags));
  } else if (directory == AT_FDCWD) {
    found = task.fs().working_directory();
  } else {
    File& file = *TRY(task.fds().get_any(directory));
    file.describe(status, fields);
    return file.inode() ? file.path() : found;
  }
  found.inode->describe(status, fields);
  return found;
}

u64 attributes_of(const Path& path) {
  static_assert(kInodeFlags == (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND | STATX_ATTR_NODUMP));
  return inode_flags(*path.inode) | (path.is_mount_root() ? STATX_ATTR_MOUNT_ROOT : 0);
}

// statfs has its own names for the MS_ flags, most with the same values, and a bit to vouch for
// them.
long statfs_flags(const Mount& mount) {
  constexpr long kValid = 0x20, kRelativeTimes = 0x1000, kNoLinks = 0x2000;
  constexpr u32 kSame =
      MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_SYNCHRONOUS | MS_NOATIME | MS_NODIRATIME;
  u32 flags = mount.flags() | mount.superblock().flags;
  return kValid | (flags & kSame) | (flags & MS_RELATIME ? kRelativeTimes : 0) |
         (flags & MS_NOSYMFOLLOW ? kNoLinks : 0);
}

Result<long> report_file_system(const Mount& mount, UserOut<struct statfs> out) {
  long flags = statfs_flags(mount);
  Ref<Superblock> superblock(mount.superblock());
  Superblock::Capacity capacity = superblock->capacity();
  return zero_or_error(out.store({
      .f_type = superblock->traits.magic,
      .f_bsize = kPageSize,
      .f_blocks = static_cast<long>(capacity.blocks),
      .f_bfree = static_cast<long>(capacity.free_blocks),
      .f_bavail = std::max(static_cast<long>(capacity.free_blocks - capacity.blocks_for_root), 0L),
      .f_files = static_cast<long>(capacity.inodes),
      .f_ffree = static_cast<long>(capacity.free_inodes),
      .f_fsid = {{static_cast<int>(superblock->device()), 0}},
      .f_namelen = Name::kMaxLength,
      .f_frsize = kPageSize,
      .f_flags = flags,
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

template <class String>
Result<long> statx_at(Task& task, int directory, String path, int flags, u32 fields,
                      UserOut<struct statx> out) {
  if (fields & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) {
    return Error(EINVAL);
  }
  if (fields == 0) fields = STATX_BASIC_STATS;
  // These cost nothing, and no call that commutes with this one writes their line.
  fields =
      (fields & STATX_BASIC_STATS) | STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO;
  Status status;
  Path found = TRY(describe_at(task, directory, path, flags, status, fields));
  return zero_or_error(out.store({
      .stx_mask = fields | (found.mount ? STATX_MNT_ID : 0),
      .stx_blksize = kPageSize,
      .stx_attributes = found.mount ? attributes_of(found) : 0,
      .stx_nlink = static_cast<u32>(status.st_nlink),
      .stx_uid = status.st_uid,
      .stx_gid = status.st_gid,
      .stx_mode = static_cast<u16>(status.st_mode),
      .stx_ino = status.st_ino,
      .stx_size = static_cast<u64>(status.st_size),
      .stx_blocks = static_cast<u64>(status.st_blocks),
      .stx_attributes_mask = STATX_ATTR_MOUNT_ROOT | kInodeFlags,
      .stx_atime = statx_time(status.st_atime, status.st_atime_nsec),
      .stx_ctime = statx_time(status.st_ctime, status.st_ctime_nsec),
      .stx_mtime = statx_time(status.st_mtime, status.st_mtime_nsec),
      .stx_rdev_major = major_of(status.st_rdev),
      .stx_rdev_minor = minor_of(status.st_rdev),
      .stx_dev_major = major_of(status.st_dev),
      .stx_dev_minor = minor_of(status.st_dev),
      .stx_mnt_id = found.mount ? found.mount->id() : 0,
  }));
}
template Result<long> statx_at(Task&, int, CopiedString, int, u32, UserOut<struct statx>);

REPEATABLE_SYSCALL(statx, int directory, UserString path, int flags, u32 fields,
                   UserOut<struct statx> out) {
  return statx_at(task, directory, path, flags, fields, out);
}

REPEATABLE_SYSCALL(statfs, UserString path, UserOut<struct statfs> out) {
  return report_file_system(*TRY(path_at(task, AT_FDCWD, path)).mount, out);
}
REPEATABLE_SYSCALL(fstatfs, int fd, UserOut<struct statfs> out) {
  return report_file_system(*TRY(TRY(task.fds().get_any(fd))->path()).mount, out);
}

REPEATABLE_SYSCALL(faccessat2, int directory, UserString path, u32 wanted, int flags) {
  if (wanted & ~(kMayRead | kMayWrite | kMayExecute)) return Error(EINVAL);
  if (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return Error(EINVAL);
  const Credentials* who = &task.credentials();
  Ref<Credentials> real;
  CapabilitySet of_real_user = who->user.real == 0 ? who->capabilities.permitted : 0;
  if (!(flags & AT_EACCESS) &&
      (who->user.fs != who->user.real || who->group.fs != who->group.real ||
       who->capabilities.effective != of_real_user)) {
    real = TRY(who->copy());
    real->user.fs = real->user.real;
    real->group.fs = real->group.real;
    if (!(who->secure_bits & SECBIT_NO_SETUID_FIXUP)) real->capabilities.effective = of_real_user;
    who = real.get();
  }
  Path found = TRY(path_at(task, directory, path, flags, *who));
  if (wanted & kMayExecute && found.inode->type() == S_IFREG && found.mount->flags() & MS_NOEXEC)
    return Error(EACCES);
  if (wanted & kMayWrite) TRY(found.inode->refuse_if(Inode::kImmutable));
  return zero_or_error(found.permit(*who, wanted));
}
REPEATABLE_SYSCALL(faccessat, int directory, UserString path, u32 wanted) {
  return sys_faccessat2(task, directory, path, wanted, 0);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(access, UserString path, u32 wanted) {
  return sys_faccessat2(task, AT_FDCWD, path, wanted, 0);
}
