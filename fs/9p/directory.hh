// A directory of a share. Its table has the names that have been looked up, and the server has the
// truth: each change goes there first, and the caller sleeps meanwhile.
//
// A name that is *evicted* only leaves the table. If its inode is in use, that keeps its dentry and
// its number, and the next lookup puts it back.
//
//   directory.cc   lookups, listings and the table
//   naming.cc      making, removing and moving names
#pragma once

#include "fs/9p/listing.hh"
#include "fs/9p/node.hh"

namespace p9 {

class HostDirectory final : public Directory, public Node, public SlabAllocated<HostDirectory> {
 public:
  explicit HostDirectory(const InodeAttributes& attributes)
      : Directory(attributes, Caching::kSomeNames), Node(*this, mutex_) {}

  Result<> list(Listing& listing) override;
  Result<> sync(Sync what) override;

  // Evicts the names of one share, or if that is null of all, but for those that must stay.
  static void forget_names_of(const Superblock* share);

 private:
  class HeldDentry;

  ~HostDirectory() override;
  Contents describe_contents(bool wants_size) const override;

  Result<Borrowed<Dentry>> lookup_uncached(Name name) override;
  Result<bool> ask_about(const Name& name);
  bool still_leads_to_same_file(const Name& name);
  Result<Ref<Fid>> own_fid() const;
  Result<> load_listing();
  void replace_listing(HostListing* listing);
  void forget_names(bool every_one);

  Result<> add_entry(const Name& borrowed_name, Inode& child) override;
  Result<> link_entry(const Name& name, const LinkSource& source) override;
  Result<> remove_entry(const Name& name, Dentry& child) override;
  Result<> rename_entry(const Binding& from, const Binding& to, bool exchange) override;
  Result<u64> create_on_server(Fid& fid, std::string_view name, Inode& child);
  void take_in(const Binding& from, Dentry& child, const Name& name, Dentry::NewName& prepared);
  void note_removed(const Name& name, Dentry& child);

  // These need the tree's lock.
  Result<> bind(const Name& name, Inode& child, Ref<Fid> fid);
  Result<> reuse_first_dentry(const Name& name, Inode& child);
  bool is_place_of(const Dentry& child, const Name& name) const;
  Result<> enter(const Name& name, Dentry& child);
  void evict(const Name& name, Dentry& child);
  void unbind(const Name& name, Dentry& child);

  Mutex mutex_;
  Guarded<HostListing*> listing_;
  RosterPlace<HostDirectory> among_filled_{*this};  // under the tree's lock
};

// Keeps a dentry, if there is one, and so its inode.
class HostDirectory::HeldDentry {
 public:
  explicit HeldDentry(Dentry* dentry)
      : holder_(dentry ? Ref<Refcounted>(dentry->inode().holder_of(*dentry)) : nullptr) {}

 private:
  Ref<Refcounted> holder_;
};

}  // namespace p9
