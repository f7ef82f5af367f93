#include "fs/mount/remount.hh"

#include "fs/mount/tree.hh"
#include "kernel/log/unimplemented.hh"
#include "vm/space/file_mapping.hh"

namespace {

constexpr u32 kSuperblockFlags = MS_RDONLY | MS_SYNCHRONOUS | MS_DIRSYNC | MS_LAZYTIME;

Result<u32> superblock_flags_for(u32 flags, MountOptions options) {
  flags = options.amend(flags);
  if (flags & MS_MANDLOCK) return UNIMPLEMENTED(EINVAL, "mount", "mandatory locks on a mount");
  if (flags & MS_POSIXACL) return UNIMPLEMENTED(EINVAL, "mount", "access control lists");
  return flags & kSuperblockFlags;
}

// As on Linux, the policy for times of access stays as it is unless some flag names one.
void set_mount_flags(Mount& mount, u32 flags) {
  u32 mask = Mount::kSettableFlags;
  if (!(flags & (Mount::kAccessTimeFlags | MS_STRICTATIME))) mask &= ~Mount::kAccessTimeFlags;
  if (flags & MS_NOATIME) flags &= ~MS_RELATIME;
  if (flags & MS_STRICTATIME) flags &= ~(MS_NOATIME | MS_RELATIME);
  mount.change_flags(mask, flags);
}

void set_superblock_flags(Mount& mount, u32 flags) {
  mount.superblock().flags = flags;
  mount.for_each_of_superblock([&](Mount& each) {
    each.change_flags(Mount::kSuperblockReadOnly, flags & MS_RDONLY ? ~0U : 0);
  });
}

// Makes a change while nothing writes through the mounts that for_each(visit) visits. A mapping is
// made from an open file, so the files are looked at first.
Result<> without_writers(auto for_each, auto change) {
  Ref<Completion> decided = TRY(make_ref<Completion>());
  for_each([&](Mount& mount) { mount.hold(Mount::kWritesHeld, *decided); });
  AtExit finish([&] {
    for_each([](Mount& mount) { mount.release_hold(); });
    decided->complete();
  });
  auto has_no_writers = [&] {
    bool has_any = false;
    for_each([&](Mount& mount) {
      has_any = has_any || mount.count_writers() > 0 || FileMapping::any_writes_through(mount);
    });
    return !has_any;
  };
  return await_released_references(has_no_writers) ? change() : Error(EBUSY);
}

auto only(Mount& mount) {
  return [&mount](auto visit) { visit(mount); };
}

Result<> change_superblock(Mount& mount, u32 flags, MountOptions options) {
  auto change = [&]() -> Result<> {
    if (flags & MS_RDONLY) TRY(mount.superblock().sync());
    TRY(mount.superblock().configure(options));
    TRY(mount.superblock().prepare_for(flags));
    set_superblock_flags(mount, flags);
    return {};
  };
  if (!(flags & ~mount.superblock().flags & MS_RDONLY)) return change();
  return without_writers([&](auto visit) { mount.for_each_of_superblock(visit); }, change);
}

}  // namespace

Result<> configure_new_mount(Mount& mount, u32 flags, MountOptions options) {
  u32 own_flags = TRY(superblock_flags_for(flags, options));
  TRY(mount.superblock().configure(options));
  bool is_first = mount.is_sole();
  if (is_first) {
    TRY(mount.superblock().prepare_for(own_flags));
    set_superblock_flags(mount, own_flags);
  }
  set_mount_flags(mount, is_first ? flags : flags | (own_flags & MS_RDONLY));
  return {};
}

Result<> remount_alone(Mount& mount, u32 flags) {
  auto change = [&] { return set_mount_flags(mount, flags), Result<>(); };
  return flags & ~mount.flags() & MS_RDONLY ? without_writers(only(mount), change) : change();
}

Result<> change_mount_flags(Mount& top, bool with_submounts, u32 mask, u32 values) {
  auto for_each = [&](auto visit) { for_each_in_tree(top, visit, with_submounts); };
  auto change = [&] {
    for_each([&](Mount& mount) { mount.change_flags(mask, values); });
    return Result<>();
  };
  return values & MS_RDONLY ? without_writers(for_each, change) : change();
}

Result<> reconfigure_superblock(Mount& mount, MountOptions options) {
  return change_superblock(mount, TRY(superblock_flags_for(mount.superblock().flags, options)),
                           options);
}

Result<> remount_superblock(Mount& mount, u32 flags, MountOptions options) {
  u32 own_flags = TRY(superblock_flags_for(flags, options)) | (flags & MS_RDONLY);
  TRY(change_superblock(mount, own_flags, options));
  set_mount_flags(mount, flags);
  return {};
}

Result<> make_superblock_read_only(Mount& mount) {
  return change_superblock(mount, mount.superblock().flags | MS_RDONLY, MountOptions(""));
}
