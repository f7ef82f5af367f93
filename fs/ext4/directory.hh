// A directory on a disk. It is loaded whole at its first use, with the inodes that it names, and is
// from then on a directory of the memory file system whose changes are logged.
#pragma once

#include "fs/ext4/node.hh"
#include "fs/memfs/directory.hh"

namespace ext4 {

class StoredDirectory final : public WithNode<MemfsDirectory>,
                              public SlabAllocated<StoredDirectory> {
 public:
  using SlabAllocated<StoredDirectory>::operator new;
  using SlabAllocated<StoredDirectory>::operator delete;

  StoredDirectory(Node& node, const InodeAttributes& attributes)
      : WithNode(node, attributes, Caching::kSomeNames), is_loaded_(!node.is_on_disk) {}

  Result<> list(Listing& listing) override;
  Result<> sync(Sync what) override;

 private:
  class Loader;
  class NameChange;

  Result<Borrowed<Dentry>> lookup_uncached(Name name) override;
  Result<> add_entry(const Name& name, Inode& inode) override;
  Result<> link_entry(const Name& name, const LinkSource& source) override;
  Result<> remove_entry(const Name& name, Dentry& child) override;
  Result<> rename_entry(const Binding& from, const Binding& to, bool exchange) override;

  // Acquire: pairs with load().
  Result<> require() { return is_loaded_.load(acquire) ? Result<>() : start_loading(); }
  static Result<> require_if_directory(const Dentry* dentry);
  Error start_loading();
  Result<> load();

  std::atomic<bool> is_loaded_;
};

}  // namespace ext4
