#include "fs/mount/table.hh"

#include "fs/mount/remount.hh"
#include "fs/vfs/namespace_inode.hh"
#include "fs/vfs/notices.hh"
#include "kernel/cred/caller.hh"

constinit Mutex mount_mutex;

namespace {

// Whether the attachment's reference is the only one. Nothing can take another meanwhile.
bool is_idle(Mount& mount) {
  return await_released_references([&] {
    if (!mount.begin_sole_review()) return false;
    await_grace_period();
    return mount.end_sole_review();
  });
}

void give_up(Mount& unused, const MountTable::Request& request) {
  if (request.type.needs_device()) unused.superblock().leave_store();
}

}  // namespace

Result<Ref<Mount>> create_configured_mount(const MountTable::Request& request) {
  Ref<Mount> mount = TRY(request.type.create_mount(request.source, request.device));
  AtExit on_failure([&] { give_up(*mount, request); });
  TRY(mount->set_source(request.source));
  TRY(configure_new_mount(*mount, request.flags, request.options));
  on_failure.dismiss();
  return mount;
}

Result<Mount*> MountTable::mount_at(const Path& root) const {
  if (!root.is_mount_root() || !contains(*root.mount)) return Error(EINVAL);
  return root.mount.get();
}

void MountTable::enter(Mount& top) {
  for_each_in_tree(top, [this](Mount& mount) {
    mount.owner.store(owner_, relaxed);
    mount.is_in_table = true;
    mounts_.push_back(&mount);
  });
}

void MountTable::leave(Mount& top) {
  for_each_in_tree(top, [this](Mount& mount) {
    mount.is_in_table = false;
    mounts_.remove(&mount);
  });
}

void MountTable::set_top(Ref<Mount> top) { enter(*(top_ = top.leak())); }

void MountTable::clear() {
  auto top = Ref<Mount>::adopt(std::exchange(top_, nullptr));
  if (!top) return;
  leave(*top);
  detach_beneath(*top);
}

Result<Path> MountTable::place_for(const Mount& top, const Path& target) const {
  Path place = topmost(target);
  Inode& shown = top.root().inode();
  if (!contains(*place.mount) || (owner_ && keeps_mount_namespace(shown))) return Error(EINVAL);
  if (place.inode->is_directory() != shown.is_directory()) return Error(ENOTDIR);
  return place;
}

// The tree becomes visible all at once.
Result<> MountTable::graft(Mount& top, const Path& target) {
  Path place = TRY(place_for(top, target));
  top.owner.store(owner_, relaxed);
  TRY(top.attach(*place.mount, *place.dentry));
  enter(top);
  return {};
}

void MountTable::prune(Mount& top) {
  Ref<Mount> held(top);
  top.detach();
  leave(top);
  detach_beneath(top);
}

Result<Mount*> MountTable::add(const Path& target, const Request& request) {
  // A program that mounts /dev, /proc or /sys for itself takes over the mount that was there.
  Path top = topmost(target);
  Mount& old = *top.mount;
  if (top.is_mount_root() && contains(old) && old.is_from_boot &&
      std::string_view(request.type.name) == old.superblock().traits.type &&
      !current_caller().credentials().namespaces[Namespace::kPid]) {
    TRY(remount_superblock(old, request.flags, request.options));
    old.is_from_boot = false;
    return &old;
  }

  PathRef kept(target);
  Ref<Mount> mount = TRY(create_configured_mount(request));
  Result<> grafted = graft(*mount, kept.get());
  if (!grafted) give_up(*mount, request);
  TRY(grafted);
  return mount.get();
}

Result<> MountTable::copy_for_binding(const Path& source, bool with_submounts,
                                      CopiedTree& copy) const {
  bool is_visible = contains(*source.mount) || NamespaceInode::of(source.inode.get());
  if (!is_visible || source.mount->flags() & MS_UNBINDABLE) return Error(EINVAL);
  using enum CopiedTree::Extent;
  return copy.copy(source, with_submounts ? kBindableMounts : kOneMount);
}

Result<> MountTable::bind(const Path& source, const Path& target, bool with_submounts) {
  PathRef kept(target);
  CopiedTree copy;
  TRY(copy_for_binding(source, with_submounts, copy));
  TRY(graft(copy.top(), kept.get()));
  copy.keep();
  return {};
}

Result<> MountTable::take_all_from(MountTable& other, const Path& target) {
  Result<Path> place = place_for(*other.top_, target);
  if (!place) return Error(EINVAL);
  TRY(other.top_->attach(*place->mount, *place->dentry));
  auto top = Ref<Mount>::adopt(std::exchange(other.top_, nullptr));
  other.leave(*top);
  enter(*top);
  return {};
}

// The new root leaves the old one's tree first, so that no walk finds a cycle.
Result<> MountTable::pivot(const Path& root, const Path& new_root, const Path& place_for_old) {
  Path place = topmost(place_for_old);
  if (place.dentry->is_unlinked() || new_root.dentry->is_unlinked()) return Error(ENOENT);
  if (!contains(*root.mount) || !contains(*new_root.mount)) return Error(EINVAL);
  if (new_root.mount.get() == root.mount.get() || place.mount.get() == root.mount.get())
    return Error(EBUSY);
  Mount &old = *TRY(mount_at(root)), &next = *TRY(mount_at(new_root));
  if (!is_beneath(place, new_root) || !is_beneath(new_root, root)) return Error(EINVAL);

  Attachment* below = TRY(or_no_memory(new Attachment(place, old)));
  if (Attachment* former = old.attachment()) {
    auto* above = new Attachment(former->point.get(), next);
    if (!above) return delete below, Error(ENOMEM);
    next.attach(*above);
  } else {
    next.ref();
    next.detach();
    std::exchange(top_, &next)->unref();
  }
  old.attach(*below);
  return {};
}

Result<> MountTable::move(const Path& source, const Path& target) {
  Mount& mount = *TRY(mount_at(source));
  Path place = topmost(target);
  if (!mount.parent() || !contains(*place.mount) ||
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
  for_each_in_tree(top, set, with_submounts);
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
    } else {
      // The others may be in namespaces that have ended, and only wait to be taken apart.
      static_cast<void>(mount.superblock().sync());
    }
  }
  mount.release_hold();
  return Error(refusal);
}
