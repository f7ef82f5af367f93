#include "fs/directory.hh"

#include "fs/open_directory.hh"

Directory::Directory(const Birth& birth, Directory* parent, u64 name_hash)
    : Inode(birth), parent_(parent ? parent : this), name_hash_(name_hash) {
  if (parent) parent->ref();
}

Directory::~Directory() {
  if (&parent() != this) parent().unref();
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
