// open_tree, move_mount and mount_setattr, which work on trees of mounts through descriptors.
#include "fs/calls/mount_calls.hh"
#include "fs/mount/remount.hh"
#include "fs/names/open.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr unsigned kLookupFlags =
    AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW | AT_RECURSIVE;

class LooseTreeFile final : public File, public SlabAllocated<LooseTreeFile> {
 public:
  explicit LooseTreeFile(Ref<MountNamespace> holder)
      : File(O_PATH, LastClose::kUnobserved), holder_(std::move(holder)) {}

 private:
  Ref<MountNamespace> holder_;
};

// The loose tree whose top the path is, or null.
Ref<MountNamespace> loose_tree_at(const Path& path) {
  bool is_top = path.is_mount_root() && !path.mount->attachment();
  return is_top ? MountNamespace::holding_loose(*path.mount) : nullptr;
}

struct FlagChange {
  u32 mask = 0, values = 0;
};

Result<FlagChange> change_for(const mount_attr& wanted) {
  u64 time_cleared = wanted.attr_clr & MOUNT_ATTR__ATIME;
  bool names_time = (wanted.attr_set & MOUNT_ATTR__ATIME) != MOUNT_ATTR_RELATIME;
  if (time_cleared ? time_cleared != MOUNT_ATTR__ATIME : names_time) return Error(EINVAL);
  FlagChange change = {TRY(mount_flags_for(wanted.attr_clr & ~time_cleared)),
                       TRY(mount_flags_for(wanted.attr_set))};
  if (time_cleared) change.mask |= MS_NOATIME | MS_RELATIME;
  if (time_cleared && !names_time) change.values |= MS_RELATIME;
  if (wanted.propagation) TRY(check_propagation(wanted.propagation));
  if (wanted.propagation == MS_PRIVATE) change.mask |= MS_UNBINDABLE;
  if (wanted.propagation == MS_UNBINDABLE) change.values |= MS_UNBINDABLE;
  change.mask |= change.values;
  return change;
}

}  // namespace

Result<u32> mount_flags_for(u64 attributes) {
  constexpr std::pair<u64, u32> kMeanings[] = {
      {MOUNT_ATTR_RDONLY, MS_RDONLY},         {MOUNT_ATTR_NOSUID, MS_NOSUID},
      {MOUNT_ATTR_NODEV, MS_NODEV},           {MOUNT_ATTR_NOEXEC, MS_NOEXEC},
      {MOUNT_ATTR_NODIRATIME, MS_NODIRATIME}, {MOUNT_ATTR_NOSYMFOLLOW, MS_NOSYMFOLLOW},
      {MOUNT_ATTR_NOATIME, MS_NOATIME},
  };
  if (attributes & MOUNT_ATTR_IDMAP)
    return UNIMPLEMENTED(EINVAL, "fsmount mount_setattr", "mounts that map IDs");
  if ((attributes & MOUNT_ATTR__ATIME) == MOUNT_ATTR_STRICTATIME) attributes &= ~MOUNT_ATTR__ATIME;
  u32 flags = 0;
  for (auto [attribute, flag] : kMeanings) {
    if (attributes & attribute) flags |= flag;
    attributes &= ~attribute;
  }
  return attributes ? Error(EINVAL) : Result<u32>(flags);
}

Result<long> open_loose_tree(Task& task, Ref<MountNamespace> holder, int open_flags) {
  Mount& top = *MountNamespace::table_of(holder.get()).top();
  Ref<File> file = TRY(make_ref<LooseTreeFile>(std::move(holder)));
  file->set_path(PathRef(Path::root_of(top)));
  return task.fds().add(std::move(file), open_flags);
}

REPEATABLE_SYSCALL(open_tree, int directory, UserString path, unsigned flags) {
  if (flags & ~(kLookupFlags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)) return Error(EINVAL);
  int open_flags = flags & OPEN_TREE_CLOEXEC;
  if (!(flags & OPEN_TREE_CLONE)) {
    if (flags & AT_RECURSIVE) return Error(EINVAL);
    return task.fds().add(TRY(open_path_only(TRY(path_at(task, directory, path, flags)))),
                          open_flags);
  }
  TRY(check_may_mount(task));
  LockedMounts table(task.credentials());
  CopiedTree copy;
  TRY(table->copy_for_binding(TRY(path_at(task, directory, path, flags)), flags & AT_RECURSIVE,
                              copy));
  Ref<MountNamespace> holder = TRY(MountNamespace::create_loose());
  MountNamespace::table_of(holder.get()).set_top(copy.keep());
  return open_loose_tree(task, std::move(holder), open_flags);
}

REPEATABLE_SYSCALL(move_mount, int from_directory, UserString from_path, int to_directory,
                   UserString to_path, unsigned flags) {
  constexpr unsigned kForSource =
      MOVE_MOUNT_F_SYMLINKS | MOVE_MOUNT_F_AUTOMOUNTS | MOVE_MOUNT_F_EMPTY_PATH;
  constexpr unsigned kForTarget =
      MOVE_MOUNT_T_SYMLINKS | MOVE_MOUNT_T_AUTOMOUNTS | MOVE_MOUNT_T_EMPTY_PATH;
  TRY(check_may_mount(task));
  if (flags & MOVE_MOUNT_SET_GROUP) return UNIMPLEMENTED(EINVAL, "move_mount", "shared mounts");
  if (flags & ~(kForSource | kForTarget)) return Error(EINVAL);
  auto find = [&](int directory, UserString path, unsigned follows, unsigned may_be_empty) {
    return path_at(
        task, directory, path,
        (flags & follows ? 0 : AT_SYMLINK_NOFOLLOW) | (flags & may_be_empty ? AT_EMPTY_PATH : 0));
  };

  LockedMounts table(task.credentials());
  Path from = TRY(find(from_directory, from_path, MOVE_MOUNT_F_SYMLINKS, MOVE_MOUNT_F_EMPTY_PATH));
  Path to = TRY(find(to_directory, to_path, MOVE_MOUNT_T_SYMLINKS, MOVE_MOUNT_T_EMPTY_PATH));
  Ref<MountNamespace> holder = loose_tree_at(from);
  return zero_or_error(holder ? table->take_all_from(MountNamespace::table_of(holder.get()), to)
                              : table->move(from, to));
}

REPEATABLE_SYSCALL(mount_setattr, int directory, UserString path, unsigned flags, UserIn<u8> bytes,
                   size_t size) {
  if (flags & ~kLookupFlags) return Error(EINVAL);
  if (size > kPageSize) return Error(E2BIG);
  if (size < MOUNT_ATTR_SIZE_VER0) return Error(EINVAL);
  TRY(check_may_mount(task));
  mount_attr wanted{};
  TRY(read_extensible(wanted, bytes, size));
  if (!wanted.attr_set && !wanted.attr_clr && !wanted.propagation) return 0;
  auto [mask, values] = TRY(change_for(wanted));

  LockedMounts table(task.credentials());
  Path root = TRY(path_at(task, directory, path, flags));
  Ref<MountNamespace> holder = loose_tree_at(root);
  Mount& top = holder ? *root.mount : *TRY(table->mount_at(root));
  return zero_or_error(change_mount_flags(top, flags & AT_RECURSIVE, mask, values));
}
