#include "fs/memfs/directory.hh"

#include "fs/memfs/superblock.hh"
#include "fs/vfs/regular_file.hh"

namespace {

// Moves that have got in each other's way take turns.
alignas(kCacheLine) SpinLock colliding_moves;

// Holds a lock, if there is one to hold.
template <class Lock>
class MaybeHolding : Pinned {
 public:
  [[gnu::always_inline]] explicit MaybeHolding(Lock* lock) : lock_(lock) {
    if (lock_) lock_->lock();
  }
  ~MaybeHolding() {
    if (lock_) lock_->unlock();
  }

 private:
  Lock* lock_;
};

// EINVAL if the locked directory would come to lie within itself. EDEADLK if that cannot be told,
// because another call has locked one of its new ancestors.
//
// Of any moves that together would make a loop, consider the last to lock its directory. It finds
// each of the others either locked or done, and so either gives way or climbs round to itself.
Result<> check_no_loop(const Directory& moved, const Directory& new_parent) {
  for (const Directory* above = &new_parent; above; above = above->dentry.parent()) {
    if (above == &moved) return Error(EINVAL);
    if (above->dentry.is_locked()) return Error(EDEADLK);
  }
  return {};
}

}  // namespace

// Null unless the dentry names a directory.
MemfsDirectory* MemfsDirectory::of(const Dentry* dentry) {
  return dentry ? static_cast<MemfsDirectory*>(as_directory(&dentry->inode())) : nullptr;
}

Result<> MemfsDirectory::list(Listing& listing) {
  names_.for_each(listing.position(), [&](u64 hash, std::string_view name, Dentry& child) {
    const Inode& inode = child.inode();
    return listing.add(hash, name, inode.type(), inode.number());
  });
  return {};
}

Dentry* MemfsDirectory::first_entry(u64 from, Name& name) const {
  Dentry* first = nullptr;
  names_.for_each(from, [&](u64, std::string_view text, Dentry& child) {
    name = Name(text);
    first = &child;
    return false;
  });
  return first;
}

Result<> MemfsDirectory::insert_counted(auto insert) {
  Quota& quota = memfs_of(*this).names;
  if (!quota.take(1)) return Error(ENOSPC);
  Result<> inserted = insert();
  if (!inserted) quota.give_back(1);
  return inserted;
}

[[gnu::flatten]] Result<> MemfsDirectory::add_entry(const Name& name, Inode& inode) {
  TRY(inode.dentry.set_name(*this, name));
  TRY(insert_counted([&] { return names_.insert(name, inode.dentry); }));
  if (inode.is_directory()) add_links(1);
  return {};
}

[[gnu::flatten]] Result<> MemfsDirectory::link_entry(const Name& name, const LinkSource& source) {
  Inode& inode = source.dentry.inode();
  auto* old = static_cast<MemfsDirectory*>(source.directory);
  Ref<HardLink> link = TRY(make_ref<HardLink>(inode));
  TRY(link->set_name(*this, name));
  auto old_name_stands = [&]() -> Result<> {
    if (!old || old->names_.surely_holds(source.hash, source.dentry)) return {};
    return Error(EAGAIN);
  };
  auto insert = [&] { return names_.insert_if(name, *link, old_name_stands); };
  RegularFile* file = old ? nullptr : inode.as_regular();
  bool is_first = file && file->linkable;
  TRY(insert_counted([&] {
    return old || is_first ? inode.counters.add_link_if(insert)
                           : inode.counters.add_another_link_if(insert);
  }));
  if (is_first) file->linkable = false;
  static_cast<void>(link.leak());
  return {};
}

// Every walk through a directory reads its dentry, so this looks for entries before it locks that.
[[gnu::noinline, gnu::flatten]] Result<> MemfsDirectory::remove_directory(const Name& name,
                                                                          MemfsDirectory& child) {
  int refusal = child.dentry.is_pinned() ? EBUSY : 0;
  if (!refusal && child.names_.has_any_name()) refusal = ENOTEMPTY;
  if (refusal) return Error(names_.find(name) == &child.dentry ? refusal : EAGAIN);

  Holding locked(child.dentry);
  if (child.dentry.is_pinned() || names_.find(name) != &child.dentry ||
      !child.names_.close_if_empty()) {
    return Error(EAGAIN);
  }
  TRY(names_.remove(name, child.dentry));
  forget(child.dentry);
  return {};
}

[[gnu::flatten]] Result<> MemfsDirectory::remove_entry(const Name& name, Dentry& child) {
  if (child.inode().is_directory())
    return remove_directory(name, static_cast<MemfsDirectory&>(child.inode()));
  Holding locked(child);
  if (child.is_pinned()) return Error(EBUSY);
  TRY(names_.remove(name, child));
  forget(child);
  return {};
}

// The locked dentry has left the table.
void MemfsDirectory::forget(Dentry& child) {
  Inode& inode = child.inode();
  child.mark_unlinked();
  memfs_of(*this).names.give_back(1);
  bool is_directory = inode.is_directory();
  if (is_directory) add_links(-1);
  inode.add_links(is_directory ? -2 : -1);
  // An inode's count lies beside what stat reads, but a later link's is by itself.
  &child == &inode.dentry ? inode.unref_scalable() : inode.holder_of(child).unref_last();
}

[[gnu::flatten]] Result<> MemfsDirectory::rename_entry(const Binding& from, const Binding& to,
                                                       bool exchange) {
  Result<> renamed = try_rename(from, to, exchange);
  return renamed.error() == EDEADLK ? rename_in_turn(from, to, exchange) : renamed;
}

[[gnu::noinline]] Result<> MemfsDirectory::rename_in_turn(const Binding& from, const Binding& to,
                                                          bool exchange) {
  for (Holding turn(colliding_moves);; relax()) {
    if (Result<> renamed = try_rename(from, to, exchange); renamed.error() != EDEADLK)
      return renamed;
  }
}

Result<> MemfsDirectory::try_rename(const Binding& from, const Binding& to, bool exchange) {
  auto& destination = static_cast<MemfsDirectory&>(to.directory);
  Dentry::NewName new_name, old_name;
  TRY(new_name.prepare(to.name));
  if (exchange) TRY(old_name.prepare(from.name));

  bool moves_directory = from.dentry->inode().is_directory() || of(to.dentry);
  auto [low, high] = std::minmax(from.dentry, to.dentry);
  MaybeHolding first(low);
  Holding second(*high);
  if (high->is_pinned() || (low && low->is_pinned())) return Error(EBUSY);
  if (moves_directory) TRY(check_directory_move(from, to, exchange));

  TRY(Names::move(cached(from), cached(to),
                  exchange ? Names::Displaced::kExchanged : Names::Displaced::kDropped));
  destination.take_in(*from.dentry, to.name, new_name);
  if (to.dentry)
    exchange ? take_in(*to.dentry, from.name, old_name) : destination.forget(*to.dentry);
  return {};
}

// It closes a directory that is to be displaced: with both dentries locked, the move cannot fail.
[[gnu::noinline]] Result<> MemfsDirectory::check_directory_move(const Binding& from,
                                                                const Binding& to, bool exchange) {
  for (const Binding* entry : {&from, &to}) {
    if (cached(*entry).table.find(entry->name) != entry->dentry) return Error(EAGAIN);
  }
  MemfsDirectory *moved = of(from.dentry), *other = of(to.dentry);
  if (&from.directory != &to.directory) {
    if (moved) TRY(check_no_loop(*moved, to.directory));
    if (other && exchange) TRY(check_no_loop(*other, from.directory));
  }
  if (other && !exchange && !other->names_.close_if_empty()) return Error(ENOTEMPTY);
  return {};
}

void MemfsDirectory::take_in(Dentry& child, const Name& name, Dentry::NewName& prepared) {
  if (child.parent() != this && child.inode().is_directory()) {
    add_links(1);
    child.parent()->add_links(-1);
  }
  child.move(*this, name, prepared);
}

// It climbs by parent pointers, since the tree may be deeper than any stack.
void MemfsDirectory::remove_everything() {
  MemfsDirectory* directory = this;
  for (u64 cursor = 0;; yield_point()) {
    Name name;
    Dentry* child = directory->first_entry(cursor, name);
    if (child && directory->remove_entry(name, *child).error() == ENOTEMPTY) {
      directory = of(child);
      cursor = 0;
    } else if (child) {
      cursor = name.hash();
    } else if (directory == this) {
      return;
    } else {
      std::array<char, Name::kMaxLength> text;
      auto [parent, length] = directory->dentry.copy_name(text);
      cursor = Name({text.end() - length, length}).hash();
      directory = static_cast<MemfsDirectory*>(parent);
    }
  }
}
