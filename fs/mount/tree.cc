#include "fs/mount/tree.hh"

#include "fs/vfs/directory.hh"
#include "fs/vfs/namespace_inode.hh"

namespace {

// The mount after this one and all beneath it.
Mount* next_beside(Mount* mount, const Mount& top) {
  while (mount != &top && !mount->sibling.next) mount = mount->parent();
  return mount == &top ? nullptr : mount->sibling.next;
}

bool is_under(const Dentry& point, const Dentry& top) {
  return &point == &top || (point.parent() && point.parent()->is_within(top.inode()));
}

}  // namespace

Path topmost(Path path) {
  static_cast<void>(path.cross_mounts([](Mount&) { return Result<>(); }));
  return path;
}

Mount* next_in_tree(Mount* mount, const Mount& top) {
  return mount->children.front() ?: next_beside(mount, top);
}

bool is_beneath(Path path, const Path& top) {
  while (path.mount.get() != top.mount.get() && path.mount->attachment())
    path = path.mount->attachment()->point.get();
  return path.mount.get() == top.mount.get() && is_under(*path.dentry, *top.dentry);
}

void detach_beneath(Mount& top) {
  for (Mount* mount = &top; !top.children.empty(); yield_point()) {
    while (!mount->children.empty()) mount = mount->children.front();
    std::exchange(mount, mount->parent())->detach();
  }
}

bool keeps_mount_namespace(Inode& inode) {
  NamespaceInode* one = NamespaceInode::of(&inode);
  return one && one->kind == Namespace::kMount;
}

Result<> CopiedTree::copy(const Path& source, Extent extent, std::span<Mount*> followers) {
  Mount& original = *source.mount;
  top_ = TRY(original.clone(*source.dentry));
  std::ranges::replace(followers, &original, top_.get());
  if (extent == Extent::kOneMount) return {};

  Mount *last = &original, *last_copy = top_.get();
  for (Mount* mount = next_in_tree(&original, original); mount; yield_point()) {
    Dentry& point = *mount->attachment()->point.get().dentry;
    if ((mount->flags() & MS_UNBINDABLE && extent != Extent::kAllMounts) || point.is_unlinked() ||
        keeps_mount_namespace(mount->root().inode()) ||
        (mount->parent() == &original && !is_under(point, top_->root()))) {
      mount = next_beside(mount, original);
      continue;
    }
    while (last != mount->parent()) last = last->parent(), last_copy = last_copy->parent();
    Ref<Mount> child = TRY(mount->clone(mount->root()));
    child->attach(*TRY(or_no_memory(new Attachment(Path::of(*last_copy, point), *child))));
    std::ranges::replace(followers, mount, child.get());
    last = mount, last_copy = child.get();
    mount = next_in_tree(mount, original);
  }
  return {};
}
