#include "fs/vfs/directory.hh"

#include "fs/vfs/changes.hh"
#include "fs/vfs/notices.hh"
#include "fs/vfs/open_directory.hh"
#include "kernel/mem/shrinker.hh"
#include "kernel/sched/pacer.hh"

namespace {

const Hook shrink_tables(shrinkers, NameTable<Dentry>::shrink_all);

bool any_is_marked(const auto&... inodes) {
  return __builtin_expect(((inodes.marks() | ...) & (Inode::kWatched | Inode::kRestricted)) != 0,
                          0);
}

}  // namespace

Result<> Directory::check_absent(const Name& name) {
  if (class_ == Class::kCachedDirectory) [[likely]]
    return names_.contains(name) ? Error(EEXIST) : Result<>();
  const Superblock::Traits& traits = superblock().traits;
  if (!traits.is_remote && !traits.is_synthetic && names_.contains(name)) return Error(EEXIST);
  int error = lookup_uncached(name).error();
  return error == ENOENT ? Result<>() : Error(error ?: EEXIST);
}

// Each change looks for a watch once more when it is done, in case one has come meanwhile.

Result<> Directory::add(const Name& name, Ref<Inode> inode) {
  TRY(any_is_marked(*this) ? add_marked(name, *inode) : add(Way::kPlain, name, *inode));
  static_cast<void>(inode.leak());
  return {};
}

Result<> Directory::add(Way, const Name& name, Inode& inode) {
  TRY(add_entry(name, inode));
  changes::note_entries(*this);
  if (has_mark(kWatched)) notices::announce_creation(*this, inode);
  return {};
}

[[gnu::noinline]] Result<> Directory::add_marked(const Name& name, Inode& inode) {
  TRY(refuse_if(kImmutable));
  NameTurn turn(*this);
  return add(Way::kMarked, name, inode);
}

Result<> Directory::link(const Name& name, const LinkSource& source) {
  return any_is_marked(*this, source.dentry.inode()) ? link_marked(name, source)
                                                     : link(Way::kPlain, name, source);
}

Result<> Directory::link(Way way, const Name& name, const LinkSource& source) {
  TRY(link_entry(name, source));
  changes::note_attributes(source.dentry.inode());
  changes::note_entries(*this);
  if (way == Way::kMarked || has_mark(kWatched))
    notices::announce_link(*this, name, source.dentry.inode());
  return {};
}

[[gnu::noinline]] Result<> Directory::link_marked(const Name& name, const LinkSource& source) {
  TRY(refuse_if(kImmutable));
  TRY(source.dentry.inode().refuse_if(kRestricted));
  NameTurn turn(*this);
  return link(Way::kMarked, name, source);
}

Result<> Directory::remove(const Name& name, Dentry& child) {
  return any_is_marked(*this, child.inode()) ? remove_marked(name, child)
                                             : remove(Way::kPlain, name, child);
}

Result<> Directory::remove(Way way, const Name& name, Dentry& child) {
  TRY(remove_entry(name, child));
  changes::note_attributes(child.inode());
  changes::note_entries(*this);
  if (way == Way::kMarked || has_mark(kWatched)) notices::announce_removal(*this, name, child);
  return {};
}

[[gnu::noinline]] Result<> Directory::remove_marked(const Name& name, Dentry& child) {
  TRY(refuse_if(kRestricted));
  TRY(child.inode().refuse_if(kRestricted));
  NameTurn turn(*this);
  return remove(Way::kMarked, name, child);
}

Result<> Directory::rename(const Binding& from, const Binding& to, bool exchange) {
  bool is_marked = any_is_marked(from.directory, to.directory, from.dentry->inode()) ||
                   (to.dentry && any_is_marked(to.dentry->inode()));
  return is_marked ? rename_marked(from, to, exchange) : rename(Way::kPlain, from, to, exchange);
}

Result<> Directory::rename(Way way, const Binding& from, const Binding& to, bool exchange) {
  TRY(from.directory.rename_entry(from, to, exchange));
  changes::note_attributes(from.dentry->inode());
  if (to.dentry) changes::note_attributes(to.dentry->inode());
  changes::note_entries(from.directory);
  if (&to.directory != &from.directory) changes::note_entries(to.directory);
  if (way == Way::kMarked || any_is_marked(from.directory, to.directory))
    notices::announce_rename(from, to, exchange);
  return {};
}

[[gnu::noinline]] Result<> Directory::rename_marked(const Binding& from, const Binding& to,
                                                    bool exchange) {
  for (const Binding* entry : {&from, &to}) {
    TRY(entry->directory.refuse_if(entry->dentry ? kRestricted : u8{kImmutable}));
    if (entry->dentry) TRY(entry->dentry->inode().refuse_if(kRestricted));
  }
  NameTurn turn(from.directory, &to.directory);
  return rename(Way::kMarked, from, to, exchange);
}

void Directory::for_each_cached_child(void (*visit)(Inode&)) {
  Pacer pacer(1024);
  for (u64 next = 0;; yield_point()) {
    bool has_paused = false;
    names_.for_each_after_writers(next, [&](u64 hash, Dentry& child) {
      // A file system may keep other words than addresses for the names that it has not loaded.
      if (std::bit_cast<i64>(&child) < 0) visit(child.inode());
      next = hash + 1;
      return !(has_paused = pacer.is_due());
    });
    if (!has_paused) return;
  }
}

bool Directory::is_within(const Inode& ancestor) const {
  const Directory* directory = this;
  while (directory && directory != &ancestor) directory = directory->dentry.parent();
  return directory;
}

Result<Ref<File>> Directory::open(int flags) { return make_ref<OpenDirectory>(flags); }
