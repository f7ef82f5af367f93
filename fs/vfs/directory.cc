#include "fs/vfs/directory.hh"

#include "fs/memfs/directory.hh"
#include "fs/vfs/open_directory.hh"

Directory::Directory(const InodeAttributes& attributes, Directory* parent, u64 name_hash,
                     Class own_class)
    : Inode(attributes, own_class), parent_(parent ? parent : this), name_hash_(name_hash) {
  if (parent) parent->ref();
}

Directory::~Directory() {
  if (&parent() != this) parent().unref();
}

MemfsDirectory* Directory::as_stored() {
  return class_ == Class::kStoredDirectory ? static_cast<MemfsDirectory*>(this) : nullptr;
}

Result<Borrowed<Inode>> Directory::lookup(const Name& name) {
  MemfsDirectory* stored = as_stored();
  if (!stored) [[unlikely]]
    return make_up(name);
  Inode* inode = stored->entries_.find(name);
  if (!inode) return Error(ENOENT);
  return Borrowed<Inode>(inode);
}

bool Directory::contains(const Name& name) {
  MemfsDirectory* stored = as_stored();
  return stored ? stored->entries_.contains(name) : static_cast<bool>(make_up(name));
}

void Directory::move_to(Directory& parent, u64 name_hash) {
  name_hash_.store(name_hash, relaxed);
  if (&parent == &this->parent()) return;
  parent.ref();
  parent_.exchange(&parent)->unref();
}

bool Directory::is_within(const Directory& ancestor) const {
  for (const Directory* directory = this; directory != &ancestor;) {
    if (directory == &directory->parent()) return false;
    directory = &directory->parent();
  }
  return true;
}

Result<Ref<File>> Directory::open(int flags) { return make_ref<OpenDirectory>(flags); }
