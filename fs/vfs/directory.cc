#include "fs/vfs/directory.hh"

#include "fs/vfs/changes.hh"
#include "fs/vfs/open_directory.hh"
#include "kernel/mem/shrinker.hh"

namespace {
const Hook shrink_tables(shrinkers, NameTable<Dentry>::shrink_all);
}  // namespace

Result<> Directory::check_absent(const Name& name) {
  if (class_ == Class::kCachedDirectory) [[likely]]
    return names_.contains(name) ? Error(EEXIST) : Result<>();
  int error = lookup_uncached(name).error();
  return error == ENOENT ? Result<>() : Error(error ?: EEXIST);
}

Result<> Directory::add(const Name& name, Ref<Inode> inode) {
  TRY(add_entry(name, *inode));
  static_cast<void>(inode.leak());
  changes::note_entries(*this);
  return {};
}

Result<> Directory::link(const Name& name, const LinkSource& source) {
  TRY(link_entry(name, source));
  changes::note_attributes(source.dentry.inode());
  changes::note_entries(*this);
  return {};
}

Result<> Directory::remove(const Name& name, Dentry& child) {
  TRY(remove_entry(name, child));
  changes::note_attributes(child.inode());
  changes::note_entries(*this);
  return {};
}

Result<> Directory::rename(const Binding& from, const Binding& to, bool exchange) {
  TRY(from.directory.rename_entry(from, to, exchange));
  changes::note_attributes(from.dentry->inode());
  if (to.dentry) changes::note_attributes(to.dentry->inode());
  changes::note_entries(from.directory);
  if (&to.directory != &from.directory) changes::note_entries(to.directory);
  return {};
}

bool Directory::is_within(const Inode& ancestor) const {
  const Directory* directory = this;
  while (directory && directory != &ancestor) directory = directory->dentry.parent();
  return directory;
}

Result<Ref<File>> Directory::open(int flags) { return make_ref<OpenDirectory>(flags); }
