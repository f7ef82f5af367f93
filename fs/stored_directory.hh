// A directory of ScaleFS. Its methods keep link counts and timestamps right, and check no
// permissions: naming.hh does that. EAGAIN means that a name no longer stands for the inode given.
//
// Lock order: the lock on moves between directories, then place locks by address, then tables.
#pragma once

#include "fs/directory.hh"
#include "fs/name_table.hh"

class StoredDirectory final : public Directory, public SlabAllocated<StoredDirectory> {
 public:
  // `birth.links` should be 2.
  StoredDirectory(const Birth& birth, Directory* parent, u64 name_hash)
      : Directory(birth, parent, name_hash, Class::kStoredDirectory) {}

  bool removed() const { return entries_.closed(); }
  void list(Listing& listing) override;
  std::string_view name_of(const Inode& child, u64 hash) override;

  // The inode's link count already includes this name.
  Result<> add(const Name& name, Ref<Inode> inode);
  Result<> link(const Name& name, Inode& inode);
  // ENOTEMPTY for a directory with entries.
  Result<> remove(const Name& name, Inode& inode);
  // Removes everything beneath.
  void dismantle();
  // Searches everything beneath for a name of the inode.
  std::optional<Location> search(Inode& wanted);

  struct Side {
    StoredDirectory& directory;
    const Name& name;
    Inode* inode;  // null for a name that is free
  };
  // The two inodes differ. EINVAL if a directory would come to contain itself.
  static Result<> rename(const Side& from, const Side& to, bool exchange);

 private:
  friend class Directory;
  using Entries = NameTable<Inode>;

  static Result<> rename_directories(const Side& from, const Side& to, bool exchange);
  static Result<> move_entry(const Side& from, const Side& to, bool exchange);
  void take_in(StoredDirectory& child, const Name& name);
  void forget(Inode& inode);
  Inode* first_entry(u64 from, Name& name) const;
  Contents describe_contents() const override { return {kPageSize}; }

  Entries entries_;
  // Held by whoever removes or moves the entry that names this directory.
  alignas(kCacheLine) SpinLock place_lock_;
};
