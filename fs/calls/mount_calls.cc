// mount and umount2.
#include "fs/calls/user_path.hh"
#include "fs/mount/table.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr u32 kPropagation = MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE;

// One of mount's strings, which may be null.
class Argument {
 public:
  Result<> load(UserString string) {
    if (!string) return {};
    storage_ = TRY(HeapArray<char>::create(PATH_MAX));
    Result<std::string_view> read = string.read_string({storage_.data(), storage_.size()});
    text = TRY(read.error() == ENAMETOOLONG ? Error(EINVAL) : read);
    return {};
  }

  std::optional<std::string_view> text;

 private:
  HeapArray<char> storage_;
};

// Others are refused before they can hold up the table. They learn of a bad path first.
Result<> check_privilege(Task& task, UserString target, int at_flags = 0) {
  if (task.credentials().can(CAP_SYS_ADMIN)) return {};
  TRY(path_at(task, AT_FDCWD, target, at_flags));
  return Error(EPERM);
}

// No mount propagates anywhere, so each is private already.
Result<> change_propagation(MountTable& table, const Path& target, u32 flags) {
  u32 type = flags & ~(MS_REC | MS_SILENT);
  if (!target.is_mount_root() || !std::has_single_bit(type)) return Error(EINVAL);
  if (type == MS_SHARED) return UNIMPLEMENTED(EINVAL, "mount", "shared mounts");
  if (type == MS_SLAVE) return {};
  return table.set_bindable(target, type != MS_UNBINDABLE, flags & MS_REC);
}

Result<Path> find_source(Task& task, const Argument& source) {
  if (source.text.value_or("").empty()) return Error(EINVAL);
  return PathWalk(task.fs(), task.credentials()).find(*source.text);
}

Result<u32> find_device(Task& task, const Argument& source) {
  Path path = TRY(find_source(task, source));
  if (path.inode->type() != S_IFBLK) return Error(ENOTBLK);
  if (path.mount->flags() & MS_NODEV) return Error(EACCES);
  Status status;
  path.inode->describe(status, 0);
  return status.st_rdev;
}

Result<const FileSystemType*> find_type(const Argument& name) {
  if (!name.text) return Error(EINVAL);
  if (const FileSystemType* type = FileSystemType::named(*name.text)) return type;
  return UNIMPLEMENTED(ENODEV, "mount", "file systems beyond those in /proc/filesystems");
}

}  // namespace

REPEATABLE_SYSCALL(mount, UserString source_string, UserString target_string,
                   UserString type_string, u64 flags, UserString data_string) {
  if ((flags & MS_MGC_MSK) == MS_MGC_VAL) flags &= ~u64{MS_MGC_MSK};
  Argument type, source, data;
  TRY(type.load(type_string));
  TRY(source.load(source_string));
  TRY(data.load(data_string));
  TRY(check_privilege(task, target_string));
  MountOptions options(data.text.value_or(""));

  auto table = mount_table.lock();
  Path target = TRY(path_at(task, AT_FDCWD, target_string));
  if (flags >> 31) return Error(EINVAL);  // MS_NOUSER, and all above it
  if (flags & MS_REMOUNT) {
    return zero_or_error(
        table->remount(target, flags, flags & MS_BIND ? std::nullopt : std::optional(options)));
  }
  if (flags & MS_BIND)
    return zero_or_error(table->bind(TRY(find_source(task, source)), target, flags & MS_REC));
  if (flags & kPropagation) return zero_or_error(change_propagation(*table, target, flags));
  if (flags & MS_MOVE) return zero_or_error(table->move(TRY(find_source(task, source)), target));
  const FileSystemType& found = *TRY(find_type(type));
  u32 device = found.needs_device() ? TRY(find_device(task, source)) : 0;
  TRY(table->add(target,
                 {found, source.text.value_or("none"), static_cast<u32>(flags), options, device}));
  return 0;
}

// MNT_FORCE would abandon the requests that wait for a server. Ours is QEMU, which always answers.
REPEATABLE_SYSCALL(umount2, UserString target, unsigned flags) {
  // Linux's headers do not export these.
  constexpr unsigned kForce = 1, kDetach = 2, kExpire = 4, kNoFollow = 8;
  if (flags & ~(kForce | kDetach | kExpire | kNoFollow)) return Error(EINVAL);
  int at_flags = flags & kNoFollow ? AT_SYMLINK_NOFOLLOW : 0;
  TRY(check_privilege(task, target, at_flags));

  auto table = mount_table.lock();
  PathBuffer buffer;
  UserPath path = TRY(UserPath::load(task, AT_FDCWD, target, buffer));
  PathWalk walk = path.walk(task);
  walk.leave_mounts_unused();
  Path root = TRY(walk.find(path.text, follow_for(at_flags)));
  if (flags & kExpire && flags & (kForce | kDetach)) return Error(EINVAL);
  using enum MountTable::Unmounting;
  return zero_or_error(table->unmount(root,
                                      flags & kDetach   ? kLazily
                                      : flags & kExpire ? kIfExpired
                                                        : kIfIdle,
                                      *task.fs().root().mount));
}
