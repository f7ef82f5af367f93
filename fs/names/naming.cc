#include "fs/names/naming.hh"

#include <linux/fs.h>

#include "fs/memfs/regular_file.hh"
#include "fs/vfs/special_node.hh"
#include "fs/vfs/symbolic_link.hh"

namespace {

Result<MemfsDirectory*> directory_to_change(const Credentials& who, Directory& directory) {
  TRY(directory.permit(who, kMayWrite));
  MemfsDirectory* stored = directory.as_stored();
  if (!stored) return Error(EPERM);
  return stored;
}

// In a sticky directory, only an owner may take a name away.
Result<MemfsDirectory*> directory_to_remove_from(const Credentials& who, Directory& directory,
                                                 const Inode& inode) {
  MemfsDirectory* stored = TRY(directory_to_change(who, directory));
  if (directory.mode() & S_ISVTX && !inode.owned_by(who) && !directory.owned_by(who)) {
    return Error(EPERM);
  }
  return stored;
}

// For a name that is not there.
Result<> check_new_name(const Leaf& leaf) {
  if (leaf.name.text().size() > Name::kMaxLength) return refuse_long_name(*leaf.directory);
  return {};
}

bool is_mount_point(Inode* inode) {
  return inode && inode->is_directory() && static_cast<Directory*>(inode)->mounted.load(relaxed);
}

// What a rename needs of an inode that it moves from one directory to another.
Result<> check_mover(const Credentials& who, Inode& inode, const Leaf& from, const Leaf& to) {
  if (!inode.is_directory() || from.directory == to.directory) return {};
  return inode.permit(who, kMayWrite);  // its ".." changes
}

bool lies_in(const Leaf& leaf, Inode* inode) {
  return inode && inode->is_directory() &&
         leaf.directory->is_within(static_cast<Directory&>(*inode));
}

Result<> rename_found(const Credentials& who, const Leaf& from, Inode* source, const Leaf& to,
                      Inode* target, unsigned flags) {
  bool exchange = flags & RENAME_EXCHANGE;
  if (target && flags & RENAME_NOREPLACE) return Error(EEXIST);
  if (!target && exchange) return Error(ENOENT);
  if (from.trailing_slash && !source->is_directory()) return Error(ENOTDIR);
  if (to.trailing_slash && !(exchange ? target : source)->is_directory()) return Error(ENOTDIR);
  if (source == target) return {};
  if (from.directory != to.directory) {
    if (lies_in(to, source)) return Error(EINVAL);
    if (lies_in(from, target)) return Error(exchange ? EINVAL : ENOTEMPTY);
  }

  MemfsDirectory* old_home = TRY(directory_to_remove_from(who, *from.directory, *source));
  MemfsDirectory* new_home = TRY(target ? directory_to_remove_from(who, *to.directory, *target)
                                        : directory_to_change(who, *to.directory));
  if (target && !exchange && source->is_directory() != target->is_directory()) {
    return Error(source->is_directory() ? ENOTDIR : EISDIR);
  }
  TRY(check_mover(who, *source, from, to));
  if (exchange) TRY(check_mover(who, *target, from, to));
  if (is_mount_point(source) || is_mount_point(target)) return Error(EBUSY);
  return MemfsDirectory::rename({*old_home, from.name, source}, {*new_home, to.name, target},
                                exchange);
}

Result<> try_rename(const Credentials& who, const Leaf& from, const Leaf& to, unsigned flags) {
  Inode* source = TRY(look_up(*from.directory, from.name));
  Result<Inode*> found = look_up(*to.directory, to.name);
  Inode* target = found ? *found : nullptr;
  if (!target) TRY(check_new_name(to));
  Result<> result = rename_found(who, from, source, to, target, flags);
  if (!target || (result && source != target)) return result;

  // No lock has confirmed an outcome that changes nothing, and it rests on two separate lookups.
  MemfsDirectory *old_home = from.directory->as_stored(), *new_home = to.directory->as_stored();
  if (old_home && new_home &&
      !MemfsDirectory::held_together({*old_home, from.name, source}, {*new_home, to.name, target}))
    return Error(EAGAIN);
  return result;
}

}  // namespace

Result<MemfsDirectory*> directory_to_add_to(const Credentials& who, const Leaf& leaf) {
  if (!leaf.directory->as_stored()) return Error(ENOENT);
  TRY(check_new_name(leaf));
  Result<MemfsDirectory*> directory = directory_to_change(who, *leaf.directory);
  if (directory.error() == EACCES && leaf.directory->as_stored()->removed()) return Error(ENOENT);
  if (directory && !may_allocate(Use::kFile)) return Error(ENOSPC);
  return directory;
}

Result<MemfsDirectory*> prepare_new_name(const Credentials& who, const Leaf& leaf,
                                         bool for_directory) {
  if (!leaf.is_plain() || leaf.directory->contains(leaf.name)) return Error(EEXIST);
  if (leaf.trailing_slash && !for_directory) {
    TRY(check_new_name(leaf));
    return Error(ENOENT);
  }
  return directory_to_add_to(who, leaf);
}

InodeAttributes attributes_in(Directory& directory, const Credentials& who, u32 mode, u32 umask) {
  InodeAttributes attributes = {&directory.file_system(), mode & ~umask, who.user.fs, who.group.fs};
  if (directory.mode() & S_ISGID) {
    attributes.group = directory.group();
    if (S_ISDIR(mode)) {
      attributes.mode |= S_ISGID;
    } else if (mode & S_IXGRP && !who.privileged_for_files() && !who.in_group(attributes.group)) {
      attributes.mode &= ~S_ISGID;
    }
  }
  return attributes;
}

Result<Ref<Inode>> make_inode(InodeAttributes attributes, Directory& parent, const Name& name,
                              u32 device) {
  switch (attributes.mode & S_IFMT) {
    case S_IFREG: return make_ref<RegularFile>(attributes);
    case S_IFDIR:
      attributes.links = 2;
      return make_ref<MemfsDirectory>(attributes, &parent, name.hash());
    case S_IFCHR:
    case S_IFBLK: return make_ref<SpecialNode>(attributes, device);
    case S_IFIFO:
    case S_IFSOCK: return make_ref<SpecialNode>(attributes, 0);
  }
  return Error(EINVAL);
}

Result<> create_node(const Credentials& who, const Leaf& leaf, u32 mode, u32 device, u32 umask) {
  MemfsDirectory& directory = *TRY(prepare_new_name(who, leaf, S_ISDIR(mode)));
  if ((S_ISCHR(mode) || S_ISBLK(mode)) && !who.privileged_for_files()) return Error(EPERM);
  InodeAttributes attributes = attributes_in(directory, who, mode, umask);
  return directory.add(leaf.name, TRY(make_inode(attributes, directory, leaf.name, device)));
}

Result<> create_symbolic_link(const Credentials& who, const Leaf& leaf, std::string_view target) {
  MemfsDirectory& directory = *TRY(prepare_new_name(who, leaf, false));
  InodeAttributes attributes = attributes_in(directory, who, S_IFLNK | 0777);
  return directory.add(leaf.name, TRY(SymbolicLink::create(attributes, target)));
}

Result<> create_hard_link(const Credentials& who, const Leaf& leaf, const Location& old) {
  MemfsDirectory& directory = *TRY(prepare_new_name(who, leaf, false));
  if (&old.inode->file_system() != &directory.file_system()) return Error(EXDEV);
  if (old.inode->is_directory()) return Error(EPERM);
  return directory.link(leaf.name, old);
}

Result<> remove_file(const Credentials& who, const Leaf& leaf) {
  if (!leaf.is_plain()) return Error(EISDIR);
  return until_settled([&]() -> Result<> {
    Inode& inode = *TRY(look_up(*leaf.directory, leaf.name));
    if (leaf.trailing_slash) return Error(inode.is_directory() ? EISDIR : ENOTDIR);
    MemfsDirectory* directory = TRY(directory_to_remove_from(who, *leaf.directory, inode));
    if (inode.is_directory()) return Error(EISDIR);
    return directory->remove(leaf.name, inode);
  });
}

[[gnu::noinline]] Result<> remove_directory(const Credentials& who, const Leaf& leaf) {
  if (leaf.name.is_dot()) return Error(EINVAL);
  if (leaf.name.is_dot_dot()) return Error(ENOTEMPTY);
  if (!leaf.is_plain()) return Error(EBUSY);
  return until_settled([&]() -> Result<> {
    Inode& inode = *TRY(look_up(*leaf.directory, leaf.name));
    MemfsDirectory* directory = TRY(directory_to_remove_from(who, *leaf.directory, inode));
    if (!inode.is_directory()) return Error(ENOTDIR);
    if (is_mount_point(&inode)) return Error(EBUSY);
    return directory->remove(leaf.name, inode);
  });
}

Result<> rename_leaf(const Credentials& who, const Leaf& from, const Leaf& to, unsigned flags) {
  if (&from.directory->file_system() != &to.directory->file_system()) return Error(EXDEV);
  if (!from.is_plain()) return Error(EBUSY);
  if (!to.is_plain()) return Error(flags & RENAME_NOREPLACE ? EEXIST : EBUSY);
  return until_settled([&] { return try_rename(who, from, to, flags); });
}
