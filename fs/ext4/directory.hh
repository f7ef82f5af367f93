// A directory on a disk. All its names are loaded at its first use, and each one's inode when that
// is looked up. Apart from that, it is a directory of the memory file system whose changes are
// logged.
#pragma once

#include "fs/ext4/node.hh"
#include "fs/memfs/directory.hh"

namespace ext4 {

class Eviction;

class StoredDirectory final : public WithNode<MemfsDirectory>,
                              public SlabAllocated<StoredDirectory> {
 public:
  using SlabAllocated<StoredDirectory>::operator new;
  using SlabAllocated<StoredDirectory>::operator delete;

  StoredDirectory(Node& node, const InodeAttributes& attributes)
      : WithNode(node, attributes, Caching::kSomeNames), is_loaded_(!node.is_on_disk) {}

  Result<> list(Listing& listing) override;
  Result<> sync(Sync what) override;

  // These need the volume's mutex. The second undoes the first for one name, and the last is for a
  // directory that nothing will use again.
  void unload_names(Eviction& eviction);
  static void put_back(Dentry& child);
  void forget_unloaded_names();

 private:
  class Loader;
  class NameChange;

  Contents describe_contents(bool) const override;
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
  Error start_loading(const Name& name);
  Result<> load(const Name& name);
  void enter(const Name& name, Dentry& child);
  bool is_place_of(const Dentry& child, const Name& name) const;
  void for_each_name(auto visit);

  std::atomic<bool> is_loaded_;
};

// Null if the node is something else, or its inode has expired.
inline Ref<StoredDirectory> directory_of(const Node& node) {
  if (!node.is_directory()) return nullptr;
  return Ref<StoredDirectory>::upgrade(static_cast<StoredDirectory*>(node.inode().get()));
}

}  // namespace ext4
