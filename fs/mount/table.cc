#include "fs/mount/table.hh"

#include "fs/mount/remount.hh"
#include "fs/vfs/notices.hh"

constinit Guarded<MountTable, Mutex> mount_table;

namespace {

Result<Mount*> mount_at(const Path& root) {
  if (!root.is_mount_root() || !root.mount->is_in_table) return Error(EINVAL);
  return root.mount.get();
}

// A walk stops short of a mount on its starting point, as on "." or "/".
Path topmost(Path path) {
  static_cast<void>(path.cross_mounts([](Mount&) { return Result<>(); }));
  return path;
}

// The mount after this one and all beneath it, in the tree under `top`. Parents come first.
Mount* next_beside(Mount* mount, const Mount& top) {
  while (mount != &top && !mount->sibling.next) mount = mount->parent();
  return mount == &top ? nullptr : mount->sibling.next;
}
Mount* next_in_tree(Mount* mount, const Mount& top) {
  return mount->children.front() ?: next_beside(mount, top);
}

// Calls visit(Mount&) for each mount of a tree, with safe points.
void for_each_in_tree(Mount& top, auto visit) {
  for (Mount* mount = &top; mount; mount = next_in_tree(mount, top), yield_point()) visit(*mount);
}

// Takes a tree apart from its leaves up. Each mount lives on while it has users.
void detach_beneath(Mount& top) {
  for (Mount* mount = &top; !top.children.empty(); yield_point()) {
    while (!mount->children.empty()) mount = mount->children.front();
    std::exchange(mount, mount->parent())->detach();
  }
}

bool is_under(const Dentry& point, const Dentry& top) {
  return &point == &top || (point.parent() && point.parent()->is_within(top.inode()));
}

// Gives a bind mount copies of the mounts that lie beneath its source.
Result<> copy_submounts(Mount& source, Mount& copy) {
  Mount *last = &source, *last_copy = &copy;
  for (Mount* mount = next_in_tree(&source, source); mount; yield_point()) {
    Dentry& point = *mount->attachment()->point.get().dentry;
    if (mount->flags() & MS_UNBINDABLE ||
        (mount->parent() == &source && !is_under(point, copy.root()))) {
      mount = next_beside(mount, source);
      continue;
    }
    while (last != mount->parent()) last = last->parent(), last_copy = last_copy->parent();
    Ref<Mount> child = TRY(mount->clone(mount->root()));
    TRY(child->attach(*last_copy, point));
    last = mount, last_copy = child.get();
    mount = next_in_tree(mount, source);
  }
  return {};
}

// Whether the attachment's reference is the only one. Nothing can take another meanwhile.
bool is_idle(Mount& mount) {
  return await_released_references([&] {
    if (!mount.begin_sole_review()) return false;
    await_grace_period();
    return mount.end_sole_review();
  });
}

}  // namespace

void MountTable::set_first(Ref<Mount> mount) {
  mount->is_in_table = true;
  mounts_.push_back(mount.leak());
}

// The tree becomes visible all at once.
Result<> MountTable::graft(Mount& top, Path target) {
  target = topmost(target);
  if (!target.mount->is_in_table) return Error(EINVAL);
  if (target.inode->is_directory() != top.root().inode().is_directory()) return Error(ENOTDIR);
  TRY(top.attach(*target.mount, *target.dentry));
  for_each_in_tree(top, [this](Mount& mount) {
    mount.is_in_table = true;
    mounts_.push_back(&mount);
  });
  return {};
}

void MountTable::prune(Mount& top) {
  Ref<Mount> held(top);
  top.detach();
  for_each_in_tree(top, [this](Mount& mount) {
    mount.is_in_table = false;
    mounts_.remove(&mount);
  });
  detach_beneath(top);
}

Result<Mount*> MountTable::add(const Path& target, const Request& request) {
  // A program that mounts /dev, /proc or /sys for itself takes over the mount that was there.
  Path top = topmost(target);
  Mount& old = *top.mount;
  if (top.is_mount_root() && old.is_from_boot &&
      std::string_view(request.type.name) == old.superblock().traits.type) {
    TRY(remount_superblock(old, request.flags, request.options));
    old.is_from_boot = false;
    return &old;
  }

  PathRef kept(target);
  Ref<Mount> mount = TRY(request.type.create_mount(request.source, request.device));
  AtExit give_up([&] {
    if (request.type.needs_device()) mount->superblock().leave_store();
  });
  TRY(mount->set_source(request.source));
  TRY(configure_new_mount(*mount, request.flags, request.options));
  TRY(graft(*mount, kept.get()));
  give_up.dismiss();
  return mount.get();
}

Result<> MountTable::bind(const Path& source, const Path& target, bool with_submounts) {
  if (!source.mount->is_in_table || source.mount->flags() & MS_UNBINDABLE) return Error(EINVAL);
  PathRef kept(target);
  Ref<Mount> copy = TRY(source.mount->clone(*source.dentry));
  AtExit discard([&] { detach_beneath(*copy); });
  if (with_submounts) TRY(copy_submounts(*source.mount, *copy));
  TRY(graft(*copy, kept.get()));
  discard.dismiss();
  return {};
}

Result<> MountTable::move(const Path& source, const Path& target) {
  Mount& mount = *TRY(mount_at(source));
  Path place = topmost(target);
  if (!mount.parent() || !place.mount->is_in_table ||
      place.inode->is_directory() != source.inode->is_directory()) {
    return Error(EINVAL);
  }
  for (Mount* above = place.mount.get(); above; above = above->parent()) {
    if (above == &mount) return Error(ELOOP);
  }
  return mount.attach(*place.mount, *place.dentry);
}

Result<> MountTable::remount(const Path& root, u32 flags, std::optional<MountOptions> options) {
  Mount& mount = *TRY(mount_at(root));
  return options ? remount_superblock(mount, flags, *options) : remount_alone(mount, flags);
}

Result<> MountTable::set_bindable(const Path& root, bool bindable, bool with_submounts) {
  Mount& top = *TRY(mount_at(root));
  auto set = [&](Mount& mount) { mount.change_flags(MS_UNBINDABLE, bindable ? 0 : ~0U); };
  with_submounts ? for_each_in_tree(top, set) : set(top);
  return {};
}

Result<> MountTable::unmount(const Path& root, Unmounting how, const Mount& callers_root) {
  Mount& mount = *TRY(mount_at(topmost(root)));
  // As on Linux, the nearest thing to unmounting one's own root is to make it read-only.
  if (&mount == &callers_root && how != Unmounting::kLazily)
    return how == Unmounting::kIfExpired ? Error(EINVAL) : make_superblock_read_only(mount);
  if (!mount.parent()) return Error(EINVAL);
  if (how == Unmounting::kLazily) return prune(mount), Result<>();

  if (!mount.children.empty()) return Error(EBUSY);
  Ref<Completion> decided = TRY(make_ref<Completion>());
  AtExit announce([&] { decided->complete(); });
  mount.hold(Mount::kEntryHeld, *decided);
  int refusal = !is_idle(mount) ? EBUSY : 0;
  if (!refusal && how == Unmounting::kIfExpired && !(mount.flags() & Mount::kExpiring)) {
    mount.change_flags(Mount::kExpiring, ~0U);
    refusal = EAGAIN;
  }
  Ref<Mount> held(mount);
  if (!refusal) {
    prune(mount);
    await_grace_period();  // in which the walks that had seen its attachment turn back
    mount.has_left = true;
    if (mount.is_sole()) {
      notices::announce_unmount(mount.superblock());
      mount.superblock().leave_store();
    }
  }
  mount.release_hold();
  return Error(refusal);
}
