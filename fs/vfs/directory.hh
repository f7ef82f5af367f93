// A directory, and the operations that a file system gives it.
//
// Each has a table of names. If that holds them all, a lookup is only a search of it, with no
// virtual call. The operations that change names check no permissions: fs/names does that. They
// fail with EAGAIN if a name no longer stands for the dentry given. Those of a remote file system
// may sleep. They keep what they were given alive meanwhile, and never fail with EAGAIN.
#pragma once

#include "fs/name_table/name_table.hh"
#include "fs/vfs/inode.hh"

// Receives a directory's entries, in ascending order of position. Positions 0 and 1 are taken by
// "." and "..".
class Listing {
 public:
  static constexpr u64 kFirstPosition = 2;

  // Entries before this position are not wanted, and add() ignores them.
  virtual u64 position() const = 0;
  // `type` is an S_IF constant. Returns false if no more entries are wanted.
  virtual bool add(u64 position, std::string_view name, u32 type, u64 number) = 0;

 protected:
  ~Listing() = default;
};

class Directory : public Inode {
 public:
  // The name is not "." or "..". ENOENT if it is not there. These three may answer "would block".
  Result<Borrowed<Dentry>> lookup(const Name& name) {
    if (class_ != Class::kCachedDirectory) [[unlikely]]
      return lookup_uncached(name);
    return lookup_cached(name);
  }
  // EEXIST if the name is there. It does not read what the name stands for.
  Result<> check_absent(const Name& name);
  virtual Result<> list(Listing& listing) = 0;

  // The inode has no name yet, and its link count already includes this one.
  Result<> add(const Name& name, Ref<Inode> inode);
  // A name in a directory, with what it stood for when it was looked up.
  struct Binding {
    Directory& directory;
    const Name& name;
    Dentry* dentry;  // null for a name that is free
  };
  // What a link is made to. If it has a directory, the new name appears while the dentry still has
  // a name with this hash there. Otherwise it is enough that its inode has some name, or is
  // linkable; ENOENT if not.
  struct LinkSource {
    Dentry& dentry;
    Directory* directory = nullptr;
    u64 hash = 0;
  };
  Result<> link(const Name& name, const LinkSource& source);
  // ENOTEMPTY for a directory with entries, and EBUSY for a mount point.
  Result<> remove(const Name& name, Dentry& child);
  // The two inodes differ. EINVAL if a directory would come to contain itself.
  static Result<> rename(const Binding& from, const Binding& to, bool exchange);
  // Whether both names stood for their dentries at one moment.
  static bool held_together(const Binding& one, const Binding& other) {
    return Names::held_together(cached(one), cached(other));
  }

  // For notices::mark_children(). It waits for any name that is being entered, and has safe points.
  void for_each_cached_child(void (*visit)(Inode&));

  bool is_removed() const { return names_.closed(); }
  // The root of a file system is its own parent.
  Directory& parent() { return *(dentry.parent() ?: this); }
  bool is_within(const Inode& ancestor) const;

  Result<Ref<File>> open(int flags) final;
  Result<> truncate(u64) final { return Error(EISDIR); }

 protected:
  using Names = NameTable<Dentry>;
  enum class Caching : bool { kSomeNames, kAllNames };

  Directory(const InodeAttributes& attributes, Caching caching)
      : Inode(attributes, caching == Caching::kAllNames ? Class::kCachedDirectory : Class::kOther) {
    expect_long_life();  // each child counts, and the count lies in a line that every walk reads
  }

  Result<Borrowed<Dentry>> lookup_cached(const Name& name) const {
    Dentry* found = names_.find(name);
    if (!found) return Error(ENOENT);
    return Borrowed<Dentry>(found);
  }
  static Names::Expected cached(const Binding& entry) {
    return {entry.directory.names_, entry.name, entry.dentry};
  }

  // The name is passed by value, so that a walk can keep its own in registers.
  virtual Result<Borrowed<Dentry>> lookup_uncached(Name name) { return lookup_cached(name); }
  // The operations behind add(), link(), remove() and rename(). They keep the link counts right,
  // and leave the timestamps to their callers. The first takes over a reference if it
  // succeeds. `from` is in this directory.
  virtual Result<> add_entry(const Name& /*name*/, Inode& /*inode*/) { return Error(EPERM); }
  virtual Result<> link_entry(const Name& /*name*/, const LinkSource& /*source*/) {
    return Error(EPERM);
  }
  virtual Result<> remove_entry(const Name& /*name*/, Dentry& /*child*/) { return Error(EPERM); }
  virtual Result<> rename_entry(const Binding& /*from*/, const Binding& /*to*/, bool /*exchange*/) {
    return Error(EPERM);
  }

  Names names_;  // each counts a reference to its dentry's holder

 private:
  // A change takes the way of kMarked if one of its inodes is watched, or has a flag against it.
  enum class Way : bool { kPlain, kMarked };
  Result<> add(Way way, const Name& name, Inode& inode);
  Result<> link(Way way, const Name& name, const LinkSource& source);
  Result<> remove(Way way, const Name& name, Dentry& child);
  static Result<> rename(Way way, const Binding& from, const Binding& to, bool exchange);
  Result<> add_marked(const Name& name, Inode& inode);
  Result<> link_marked(const Name& name, const LinkSource& source);
  Result<> remove_marked(const Name& name, Dentry& child);
  static Result<> rename_marked(const Binding& from, const Binding& to, bool exchange);
};

// Null if the inode is null, or is something else.
inline Directory* as_directory(Inode* inode) {
  return inode && inode->is_directory() ? static_cast<Directory*>(inode) : nullptr;
}
