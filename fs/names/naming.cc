#include "fs/names/naming.hh"

#include <linux/fs.h>

#include "fs/vfs/acl.hh"

namespace {

// In a sticky directory, only an owner may take a name away.
Result<> check_sticky(const Credentials& who, const Directory& directory, const Inode& inode) {
  if (directory.mode() & S_ISVTX && !inode.owned_by(who) && !directory.owned_by(who))
    return Error(EPERM);
  return {};
}

Result<> check_may_remove(const Credentials& who, Directory& directory, const Inode& inode) {
  TRY(directory.permit(who, kMayWrite));
  return check_sticky(who, directory, inode);
}

// For a name that is not there.
Result<> check_length(const Leaf& leaf) {
  if (leaf.name.text().size() > Name::kMaxLength) return refuse_long_name(*leaf.directory);
  return {};
}

// What a rename needs of an inode that it moves from one directory to another.
Result<> check_may_move(const Credentials& who, Inode& inode, const Directory& from,
                        const Directory& to) {
  if (!inode.is_directory() || &from == &to) return {};
  return inode.permit(who, kMayWrite);  // its ".." changes
}

bool lies_in(const Directory& directory, const Inode* inode) {
  return inode && inode->is_directory() && directory.is_within(*inode);
}

// `target` is null if the new name is free.
Result<> check_rename(const Credentials& who, const Leaf& from, Inode& source, const Leaf& to,
                      Inode* target, unsigned flags) {
  bool exchange = flags & RENAME_EXCHANGE;
  Directory &old_home = *from.directory, &new_home = *to.directory;
  if (target && flags & RENAME_NOREPLACE) return Error(EEXIST);
  if (!target && exchange) return Error(ENOENT);
  if (from.trailing_slash && !source.is_directory()) return Error(ENOTDIR);
  if (to.trailing_slash && !(exchange ? *target : source).is_directory()) return Error(ENOTDIR);
  if (&source == target) return {};
  if (&old_home != &new_home) {
    if (lies_in(new_home, &source)) return Error(EINVAL);
    if (lies_in(old_home, target)) return Error(exchange ? EINVAL : ENOTEMPTY);
  }

  TRY(check_may_remove(who, old_home, source));
  if (&new_home != &old_home) TRY(new_home.permit(who, kMayWrite));
  if (target) TRY(check_sticky(who, new_home, *target));
  if (target && !exchange && source.is_directory() != target->is_directory())
    return Error(source.is_directory() ? ENOTDIR : EISDIR);
  TRY(check_may_move(who, source, old_home, new_home));
  return exchange ? check_may_move(who, *target, old_home, new_home) : Result<>();
}

Result<> try_rename(const Credentials& who, const Leaf& from, const Leaf& to, unsigned flags) {
  Directory::Binding source = {*from.directory, from.name,
                               TRY(look_up(*from.directory, from.name)).get()};
  Result<Borrowed<Dentry>> found = to.directory->lookup(to.name);
  if (!found) TRY(found.error() == ENOENT ? check_length(to) : Error(found.error()));
  Directory::Binding target = {*to.directory, to.name, found->get()};

  Inode& moved = source.dentry->inode();
  Inode* displaced = found ? &target.dentry->inode() : nullptr;
  Result<> result = check_rename(who, from, moved, to, displaced, flags);
  if (result && &moved != displaced) {
    result = Directory::rename(source, target, flags & RENAME_EXCHANGE);
    if (result || moved.superblock().traits.is_remote) return result;
  }
  // No lock has confirmed an outcome that changes nothing, and it rests on two separate lookups.
  bool is_doubtful = displaced && !moved.superblock().traits.is_synthetic;
  return is_doubtful && !Directory::held_together(source, target) ? Error(EAGAIN) : result;
}

Result<> add_inode(const Leaf& leaf, const InodeAttributes& attributes, u32 device,
                   std::string_view target) {
  Directory& directory = *leaf.directory;
  return directory.add(leaf.name, TRY(create_inode_for(directory, attributes, device, target)));
}

}  // namespace

Result<> check_may_add(const Credentials& who, const Leaf& leaf) {
  Directory& directory = *leaf.directory;
  if (directory.superblock().traits.is_synthetic) return Error(ENOENT);
  TRY(check_length(leaf));
  TRY(leaf.mount->check_writable());
  if (!directory.permit(who, kMayWrite)) return Error(directory.is_removed() ? ENOENT : EACCES);
  return may_allocate(Use::kFile) ? Result<>() : Error(ENOSPC);
}

Result<> check_new_name(const Credentials& who, const Leaf& leaf, bool for_directory) {
  if (!leaf.is_plain()) return Error(EEXIST);
  TRY(leaf.directory->check_absent(leaf.name));
  if (leaf.trailing_slash && !for_directory) {
    TRY(check_length(leaf));
    return Error(ENOENT);
  }
  return check_may_add(who, leaf);
}

InodeAttributes attributes_in(Directory& directory, const Credentials& who, u32 mode, u32 umask) {
  if (directory.has_mark(Inode::kHasAcl) && !S_ISLNK(mode)) umask = umask_in(directory, umask);
  InodeAttributes attributes = {&directory.superblock(), mode & ~umask, who.user.fs, who.group.fs,
                                S_ISDIR(mode) ? 2U : 1U};
  if (directory.mode() & S_ISGID) {
    attributes.group = directory.group();
    if (S_ISDIR(mode)) {
      attributes.mode |= S_ISGID;
    } else if (mode & S_IXGRP && !who.can(CAP_FSETID) && !who.in_group(attributes.group)) {
      attributes.mode &= ~S_ISGID;
    }
  }
  return attributes;
}

Result<Ref<Inode>> create_inode_for(Directory& directory, const InodeAttributes& attributes,
                                    u32 device, std::string_view target) {
  Ref<Inode> inode = TRY(attributes.superblock->create_inode(attributes, device, target));
  if (directory.has_mark(Inode::kHasAcl)) TRY(inherit_acls(directory, *inode));
  return inode;
}

Result<> create_node(const Credentials& who, const Leaf& leaf, u32 mode, u32 device, u32 umask) {
  TRY(check_new_name(who, leaf, S_ISDIR(mode)));
  if ((S_ISCHR(mode) || S_ISBLK(mode)) && !who.can(CAP_MKNOD)) return Error(EPERM);
  return add_inode(leaf, attributes_in(*leaf.directory, who, mode, umask), device, {});
}

Result<> create_symbolic_link(const Credentials& who, const Leaf& leaf, std::string_view target) {
  TRY(check_new_name(who, leaf, false));
  return add_inode(leaf, attributes_in(*leaf.directory, who, S_IFLNK | 0777), 0, target);
}

Result<> create_hard_link(const Credentials& who, const Leaf& leaf, const Path& old) {
  TRY(check_new_name(who, leaf, false));
  return add_hard_link(leaf, old, nullptr);
}

Result<> add_hard_link(const Leaf& leaf, const Path& old, const Leaf* old_leaf) {
  if (old.mount.get() != leaf.mount.get()) return Error(EXDEV);
  if (old.inode->is_directory()) return Error(EPERM);
  Directory::LinkSource source = {*old.dentry};
  if (old_leaf) source.directory = old_leaf->directory.get(), source.hash = old_leaf->name.hash();
  return leaf.directory->link(leaf.name, source);
}

Result<> remove_file(const Credentials& who, const Leaf& leaf) {
  if (!leaf.is_plain()) return Error(EISDIR);
  TRY(leaf.mount->check_writable());
  return until_settled([&]() -> Result<> {
    Dentry& child = *TRY(look_up(*leaf.directory, leaf.name));
    Inode& inode = child.inode();
    if (leaf.trailing_slash) return Error(inode.is_directory() ? EISDIR : ENOTDIR);
    TRY(check_may_remove(who, *leaf.directory, inode));
    if (inode.is_directory()) return Error(EISDIR);
    return leaf.directory->remove(leaf.name, child);
  });
}

[[gnu::noinline, gnu::flatten]] Result<> remove_directory(const Credentials& who,
                                                          const Leaf& leaf) {
  if (leaf.name.is_dot()) return Error(EINVAL);
  if (leaf.name.is_dot_dot()) return Error(ENOTEMPTY);
  if (!leaf.is_plain()) return Error(EBUSY);
  TRY(leaf.mount->check_writable());
  return until_settled([&]() -> Result<> {
    Dentry& child = *TRY(look_up(*leaf.directory, leaf.name));
    TRY(check_may_remove(who, *leaf.directory, child.inode()));
    if (!child.inode().is_directory()) return Error(ENOTDIR);
    return leaf.directory->remove(leaf.name, child);
  });
}

Result<> rename_leaf(const Credentials& who, const Leaf& from, const Leaf& to, unsigned flags) {
  if (from.mount.get() != to.mount.get()) return Error(EXDEV);
  if (!from.is_plain()) return Error(EBUSY);
  if (!to.is_plain()) return Error(flags & RENAME_NOREPLACE ? EEXIST : EBUSY);
  TRY(from.mount->check_writable());
  return until_settled([&] { return try_rename(who, from, to, flags); });
}
