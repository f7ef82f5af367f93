#include "fs/memfs/directory.hh"

#include "fs/memfs/regular_file.hh"
#include "kernel/mem/vmstat.hh"

namespace {

// Keeps the shape of the tree still while a move is checked for cycles.
alignas(kCacheLine) SpinLock moves_between_directories;

// For each file system, by its minor number.
alignas(kCacheLine) PER_CORE std::array<PerCoreCounter, 512> name_counts;
PerCoreCounter& names_in(const FileSystem& file_system) {
  return name_counts[minor_of(file_system.device)];
}

MemfsDirectory* directory_in(Inode* inode) {
  return inode && inode->is_directory() ? static_cast<MemfsDirectory*>(inode) : nullptr;
}

// Holds a lock, if there is one to hold.
class MaybeHolding : Pinned {
 public:
  explicit MaybeHolding(SpinLock* lock) : lock_(lock) {
    if (lock_) lock_->lock();
  }
  ~MaybeHolding() {
    if (lock_) lock_->unlock();
  }

 private:
  SpinLock* lock_;
};

}  // namespace

u64 count_names(const FileSystem& file_system) { return names_in(file_system).total(); }

void MemfsDirectory::list(Listing& listing) {
  entries_.for_each(listing.position(), [&](u64 hash, std::string_view name, Inode& inode) {
    return listing.add(hash, name, inode.type(), inode.number());
  });
}

std::string_view MemfsDirectory::name_of(const Inode& child, u64 hash) {
  std::string_view found;
  entries_.for_each(hash, [&](u64 its_hash, std::string_view name, Inode& inode) {
    if (its_hash == hash && &inode == &child) found = name;
    return false;
  });
  return found;
}

Result<> MemfsDirectory::add(const Name& name, Ref<Inode> inode) {
  TRY(entries_.insert(name, *inode));
  if (inode.leak()->is_directory()) add_links(1);
  names_in(file_system()).add(1);
  note_write();
  return {};
}

Result<> MemfsDirectory::link(const Name& name, const Location& old) {
  Ref<Inode> inode(*old.inode);
  MemfsDirectory* home = old.parent ? old.parent->as_stored() : nullptr;
  auto insert = [&] {
    return entries_.insert_if(name, *inode, [&]() -> Result<> {
      if (home && !home->entries_.surely_holds(old.name_hash, *inode)) return Error(EAGAIN);
      return {};
    });
  };
  RegularFile* file = inode->as_regular();
  bool is_first = !home && file && file->linkable;
  TRY(home || is_first ? inode->counters.add_link_if(insert)
                       : inode->counters.add_another_link_if(insert));
  if (is_first) file->linkable = false;
  inode->note_change();
  static_cast<void>(inode.leak());
  names_in(file_system()).add(1);
  note_write();
  return {};
}

Result<> MemfsDirectory::remove(const Name& name, Inode& inode) {
  MemfsDirectory* child = directory_in(&inode);
  MaybeHolding placed(child ? &child->place_lock_ : nullptr);
  if (child) {
    if (entries_.find(name) != child) return Error(EAGAIN);
    if (!child->entries_.close_if_empty()) return Error(ENOTEMPTY);
  }
  TRY(entries_.remove(name, inode));
  forget(inode);
  note_write();
  return {};
}

// An entry for the inode has gone.
void MemfsDirectory::forget(Inode& inode) {
  names_in(file_system()).add(-1);
  if (inode.is_directory()) {
    add_links(-1);
    inode.add_links(-2);
  } else {
    inode.add_links(-1);
  }
  inode.unref();
}

Result<> MemfsDirectory::rename(const Side& from, const Side& to, bool exchange) {
  if (directory_in(from.inode) || directory_in(to.inode)) {
    return rename_directories(from, to, exchange);
  }
  return move_entry(from, to, exchange);
}

Result<> MemfsDirectory::move_entry(const Side& from, const Side& to, bool exchange) {
  TRY(Entries::move(from.expected(), to.expected(),
                    exchange ? Entries::Displaced::kExchanged : Entries::Displaced::kDropped));
  from.inode->note_change();
  if (to.inode) exchange ? to.inode->note_change() : to.directory.forget(*to.inode);
  from.directory.note_write();
  if (&to.directory != &from.directory) to.directory.note_write();
  return {};
}

[[gnu::noinline]] Result<> MemfsDirectory::rename_directories(const Side& from, const Side& to,
                                                              bool exchange) {
  MemfsDirectory* moved = directory_in(from.inode);
  MemfsDirectory* other = directory_in(to.inode);
  bool crosses = &from.directory != &to.directory;
  MaybeHolding tree(crosses ? &moves_between_directories : nullptr);
  auto [low, high] = std::minmax(moved, other);
  MaybeHolding first(low ? &low->place_lock_ : nullptr);
  MaybeHolding second(&high->place_lock_);

  for (const Side* side : {&from, &to}) {
    if (side->directory.entries_.find(side->name) != side->inode) return Error(EAGAIN);
  }
  if (crosses && moved && to.directory.is_within(*moved)) return Error(EINVAL);
  if (crosses && other && from.directory.is_within(*other)) {
    return Error(exchange ? EINVAL : ENOTEMPTY);
  }
  // A directory displaces only another, and with both places locked the move cannot then fail.
  if (other && !exchange && !other->entries_.close_if_empty()) return Error(ENOTEMPTY);
  TRY(move_entry(from, to, exchange));
  if (moved) to.directory.take_in(*moved, to.name);
  if (other && exchange) from.directory.take_in(*other, from.name);
  return {};
}

void MemfsDirectory::take_in(MemfsDirectory& child, const Name& name) {
  if (&child.parent() != this) {
    add_links(1);
    child.parent().add_links(-1);
  }
  child.move_to(*this, name.hash());
}

Inode* MemfsDirectory::first_entry(u64 from, Name& name) const {
  Inode* first = nullptr;
  entries_.for_each(from, [&](u64, std::string_view text, Inode& inode) {
    name = Name(text);
    first = &inode;
    return false;
  });
  return first;
}

// These two walk the tree by its parent pointers, since it may be deeper than any stack.

void MemfsDirectory::dismantle() {
  MemfsDirectory* directory = this;
  for (u64 cursor = 0;;) {
    Name name;
    Inode* inode = directory->first_entry(cursor, name);
    if (!inode && !directory->entries_.close_if_empty()) {
      cursor = 0;
    } else if (!inode) {
      if (directory == this) return;
      cursor = directory->name_hash();
      directory = directory->parent().as_stored();
    } else if (directory->remove(name, *inode).error() == ENOTEMPTY) {
      directory = directory_in(inode);
      cursor = 0;
    } else {
      cursor = name.hash();
    }
  }
}

std::optional<Location> MemfsDirectory::search(Inode& wanted) {
  MemfsDirectory* directory = this;
  for (u64 cursor = 0;;) {
    Name name;
    Inode* inode = directory->first_entry(cursor, name);
    if (inode == &wanted) return Location{inode, directory, name.hash()};
    if (MemfsDirectory* child = directory_in(inode)) {
      directory = child;
      cursor = 0;
    } else if (inode) {
      cursor = name.hash() + 1;
    } else if (directory == this || directory == &directory->parent()) {
      return std::nullopt;
    } else {
      cursor = directory->name_hash() + 1;
      directory = directory->parent().as_stored();
    }
  }
}
