// mount, umount2 and pivot_root.
#include "fs/calls/mount_calls.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr u32 kPropagation = MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE;

// Others are refused before they can hold up the table. They learn of a bad path first.
Result<> check_privilege(Task& task, UserString target, int at_flags = 0) {
  if (check_may_mount(task)) return {};
  TRY(path_at(task, AT_FDCWD, target, at_flags));
  return Error(EPERM);
}

// No mount propagates anywhere, so each is private already.
Result<> change_propagation(MountTable& table, const Path& target, u32 flags) {
  u32 type = flags & ~(MS_REC | MS_SILENT);
  TRY(table.mount_at(target));
  TRY(check_propagation(type));
  if (type == MS_SLAVE) return {};
  return table.set_bindable(target, type != MS_UNBINDABLE, flags & MS_REC);
}

Result<Path> find_source(Task& task, const MountString& source) {
  if (source.text.value_or("").empty()) return Error(EINVAL);
  return PathWalk(task.fs(), task.credentials()).find(*source.text);
}

Result<long> change_table(Task& task, const MountString& source, UserString target_string,
                          const MountString& type, u64 flags, const MountString& data) {
  MountOptions options(data.text.value_or(""));
  LockedMounts table(task.credentials());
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
  const FileSystemType& found = *TRY(find_file_system_type(type));
  u32 device = TRY(find_device_for(found, task, source));
  TRY(table->add(target,
                 {found, source.text.value_or("none"), static_cast<u32>(flags), options, device}));
  return 0;
}

// For every task whose root or working directory is the one.
void replace_directory(const PathRef& old, const PathRef& next) {
  for_each_process_slowly([&](Process& process) {
    DirectoryPath replacement = *DirectoryPath::of(next.get());
    process.for_each_thread([&](Task& thread) {
      auto context = Ref<FsContext>::upgrade(thread.fs_context.borrow());
      if (!context) return;
      if (Path(context->root()) == old.get()) context->set_root(replacement);
      if (Path(context->working_directory()) == old.get())
        context->set_working_directory(replacement);
    });
  });
}

}  // namespace

Result<> MountString::load(UserString string, size_t capacity) {
  if (!string) return {};
  storage_ = TRY(HeapArray<char>::create(capacity));
  Result<std::string_view> read = string.read_string({storage_.data(), storage_.size()});
  text = TRY(read.error() == ENAMETOOLONG ? Error(EINVAL) : read);
  return {};
}

Result<const FileSystemType*> find_file_system_type(const MountString& name) {
  if (!name.text) return Error(EINVAL);
  if (const FileSystemType* type = FileSystemType::named(*name.text)) return type;
  return UNIMPLEMENTED(ENODEV, "mount fsopen", "file systems beyond those in /proc/filesystems");
}

Result<u32> find_device_for(const FileSystemType& type, Task& task, const MountString& source) {
  if (!type.needs_device()) return 0;
  Path path = TRY(find_source(task, source));
  if (path.inode->type() != S_IFBLK) return Error(ENOTBLK);
  if (path.mount->flags() & MS_NODEV) return Error(EACCES);
  Status status;
  path.inode->describe(status, 0);
  return status.st_rdev;
}

Result<> check_propagation(u64 type) {
  if (type & ~u64{kPropagation} || !std::has_single_bit(type)) return Error(EINVAL);
  if (type == MS_SHARED) return UNIMPLEMENTED(EINVAL, "mount mount_setattr", "shared mounts");
  return {};
}

REPEATABLE_SYSCALL(mount, UserString source_string, UserString target_string,
                   UserString type_string, u64 flags, UserString data_string) {
  if ((flags & MS_MGC_MSK) == MS_MGC_VAL) flags &= ~u64{MS_MGC_MSK};
  MountString type, source, data;
  TRY(type.load(type_string));
  TRY(source.load(source_string));
  TRY(data.load(data_string));
  TRY(check_privilege(task, target_string));
  auto attempt = [&] { return change_table(task, source, target_string, type, flags, data); };
  Result<long> result = attempt();
  // A namespace that has just ended may still have the disk.
  if (result.error() == EBUSY && !(flags & MS_REMOUNT))
    await_released_references([&] { return (result = attempt()).error() != EBUSY; });
  return result;
}

// MNT_FORCE would abandon the requests that wait for a server. Ours is QEMU, which always answers.
REPEATABLE_SYSCALL(umount2, UserString target, unsigned flags) {
  // Linux's headers do not export these.
  constexpr unsigned kForce = 1, kDetach = 2, kExpire = 4, kNoFollow = 8;
  if (flags & ~(kForce | kDetach | kExpire | kNoFollow)) return Error(EINVAL);
  int at_flags = flags & kNoFollow ? AT_SYMLINK_NOFOLLOW : 0;
  TRY(check_privilege(task, target, at_flags));

  LockedMounts table(task.credentials());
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

REPEATABLE_SYSCALL(pivot_root, UserString new_string, UserString old_string) {
  TRY(check_may_mount(task));
  LockedMounts table(task.credentials());
  PathRef next(TRY(DirectoryPath::of(TRY(path_at(task, AT_FDCWD, new_string)))));
  Path place_for_old = TRY(DirectoryPath::of(TRY(path_at(task, AT_FDCWD, old_string))));
  PathRef old(task.fs().root());
  TRY(table->pivot(old.get(), next.get(), place_for_old));
  replace_directory(old, next);
  return 0;
}
