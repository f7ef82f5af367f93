// A directory of ScaleFS. Its methods keep link counts and timestamps right, and check no
// permissions: naming.hh does that. EAGAIN means that a name no longer stands for the inode given.
//
// Lock order: the lock on moves between directories, then place locks by address, then tables.
#pragma once

#include "fs/name_table/name_table.hh"
#include "fs/vfs/directory.hh"

class MemfsDirectory final : public Directory, public SlabAllocated<MemfsDirectory> {
 public:
  // `attributes.links` should be 2.
  MemfsDirectory(const InodeAttributes& attributes, Directory* parent, u64 name_hash)
      : Directory(attributes, parent, name_hash, Class::kStoredDirectory) {}

  bool removed() const { return entries_.closed(); }
  void list(Listing& listing) override;
  std::string_view name_of(const Inode& child, u64 hash) override;

  // The inode's link count already includes this name.
  Result<> add(const Name& name, Ref<Inode> inode);
  // If `old` has a parent, the new name appears while the old one still stands. Otherwise it is
  // enough that the inode has some name, or is linkable; ENOENT if not.
  Result<> link(const Name& name, const Location& old);
  // ENOTEMPTY for a directory with entries.
  Result<> remove(const Name& name, Inode& inode);
  // Removes everything beneath.
  void dismantle();
  // Searches everything beneath for a name of the inode.
  std::optional<Location> search(Inode& wanted);

  struct Side {
    MemfsDirectory& directory;
    const Name& name;
    Inode* inode;  // null for a name that is free

    NameTable<Inode>::Expected expected() const { return {directory.entries_, name, inode}; }
  };
  // The two inodes differ. EINVAL if a directory would come to contain itself.
  static Result<> rename(const Side& from, const Side& to, bool exchange);
  // Whether both names stood for their inodes at one moment.
  static bool held_together(const Side& one, const Side& other) {
    return Entries::held_together(one.expected(), other.expected());
  }

  // Gives back the memory of tables that are larger than their entries need.
  static void shrink_all() { Entries::shrink_all(); }

 private:
  friend class Directory;
  class AncestorReview;  // in removed_directories.cc
  using Entries = NameTable<Inode>;

  ~MemfsDirectory() override;

  static Result<> rename_directories(const Side& from, const Side& to, bool exchange);
  static Result<> move_entry(const Side& from, const Side& to, bool exchange);
  void take_in(MemfsDirectory& child, const Name& name);
  void forget(Inode& inode);
  Inode* first_entry(u64 from, Name& name) const;
  Contents describe_contents() const override { return {kPageSize}; }

  Entries entries_;
  // Held by whoever removes or moves the entry that names this directory.
  alignas(kCacheLine) SpinLock place_lock_;
};

// The entries in all its directories. It reads a line of every core's.
u64 count_names(const FileSystem& file_system);
