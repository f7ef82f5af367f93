// A directory of the memory file system. Its table of names is all that there is of it.
//
// Lock order: the lock on moves that have collided, then dentries by address, then tables.
#pragma once

#include "fs/vfs/directory.hh"

class MemfsDirectory : public Directory, public SlabAllocated<MemfsDirectory> {
 public:
  explicit MemfsDirectory(const InodeAttributes& attributes, Caching caching = Caching::kAllNames)
      : Directory(attributes, caching) {}

  Result<> list(Listing& listing) override;

  // For a tree that nothing else can reach. It has safe points.
  void remove_everything();

 protected:
  ~MemfsDirectory() override;
  Result<> add_entry(const Name& name, Inode& inode) override;
  Result<> link_entry(const Name& name, const LinkSource& source) override;
  Result<> remove_entry(const Name& name, Dentry& child) override;
  Result<> rename_entry(const Binding& from, const Binding& to, bool exchange) override;

 private:
  class AncestorReview;  // in removed_directories.cc

  Contents describe_contents(bool) const override { return {kPageSize}; }

  static MemfsDirectory* of(const Dentry* dentry);
  static Result<> check_directory_move(const Binding& from, const Binding& to, bool exchange);
  Result<> try_rename(const Binding& from, const Binding& to, bool exchange);
  Result<> rename_in_turn(const Binding& from, const Binding& to, bool exchange);
  Result<> remove_directory(const Name& name, MemfsDirectory& child);
  Result<> insert_counted(auto insert);
  void take_in(Dentry& child, const Name& name, Dentry::NewName& prepared);
  void forget(Dentry& child);
  Dentry* first_entry(u64 from, Name& name) const;
};
