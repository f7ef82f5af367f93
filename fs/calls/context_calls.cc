// The working directory, the root, the umask and mounts.
#include <linux/mount.h>

#include "fs/calls/user_path.hh"
#include "fs/names/mount.hh"
#include "kernel/exec/program.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

[[gnu::noinline]] Result<Directory*> directory_at(Task& task, UserString string) {
  UserPath path;
  TRY(path.load(task, AT_FDCWD, string));
  return path.walk(task).find_directory(path.text());
}

// For mount and umount2. Null if the path names something other than a directory.
Result<Directory*> mount_target(Task& task, UserString path, int flags = 0) {
  Inode* inode = TRY(inode_at(task, AT_FDCWD, path, flags));
  if (!task.credentials().privileged()) return Error(EPERM);
  return inode->is_directory() ? static_cast<Directory*>(inode) : nullptr;
}

}  // namespace

REPEATABLE_SYSCALL(chdir, UserString path) {
  task.fs().set_working_directory(*TRY(directory_at(task, path)));
  return 0;
}

REPEATABLE_SYSCALL(fchdir, int fd) {
  return zero_or_error(
      change_directory(task.fs(), task.credentials(), *TRY(task.fds().get_any(fd))));
}

REPEATABLE_SYSCALL(chroot, UserString path) {
  Directory& directory = *TRY(directory_at(task, path));
  if (!task.credentials().privileged()) return Error(EPERM);
  task.fs().set_root(directory);
  return 0;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(getcwd, UserOut<char> out, size_t size) {
  PathBuffer buffer;
  buffer.back() = 0;
  std::string_view path = TRY(
      path_of(task.fs().working_directory(), task.fs().root(), {buffer.data(), buffer.size() - 1}));
  if (path.size() >= size) return Error(ERANGE);
  TRY(out.write(path.data(), path.size() + 1));
  return path.size() + 1;
}

SYSCALL(umask, u32 mask) { return task.fs().exchange_umask(mask & 0777); }

REPEATABLE_SYSCALL(mount, UserString /*source*/, UserString target, UserString type, u32 flags,
                   UserString data) {
  if ((flags & MS_MGC_MSK) == MS_MGC_VAL) flags &= ~MS_MGC_MSK;
  Directory* directory = TRY(mount_target(task, target));
  if (flags & MS_REMOUNT)
    return zero_or_error(directory ? remount(*directory, flags) : Error(EINVAL));
  if (flags & (MS_BIND | MS_MOVE | MS_SHARED)) {
    return UNIMPLEMENTED(EINVAL, "mount", "bound, moved and shared mounts");
  }
  // No mount propagates anywhere, so each is private already.
  if (flags & (MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE)) return 0;
  if (!type) return Error(EINVAL);

  std::array<char, NAME_MAX + 1> type_buffer;
  PathBuffer options_buffer;
  std::string_view name = TRY(type.read_string(type_buffer));
  std::string_view options = data ? TRY(data.read_string(options_buffer)) : "";
  if (!directory && is_file_system_type(name)) return Error(ENOTDIR);
  Result<> mounted = directory ? mount_on(*directory, name, flags, options) : Error(ENODEV);
  if (mounted.error() != ENODEV) return zero_or_error(mounted);
  return UNIMPLEMENTED(ENODEV, "mount", "file systems beyond those in /proc/filesystems");
}

REPEATABLE_SYSCALL(umount2, UserString target, unsigned flags) {
  // Linux does not export MNT_FORCE to UMOUNT_NOFOLLOW.
  constexpr unsigned kKnownFlags = 0xf, kNoFollow = 8;
  if (flags & ~kKnownFlags) return Error(EINVAL);
  Directory* root = TRY(mount_target(task, target, flags & kNoFollow ? AT_SYMLINK_NOFOLLOW : 0));
  return zero_or_error(root ? unmount(*root) : Error(EINVAL));
}
