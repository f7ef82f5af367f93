// Files and directories whose contents are synthesised on demand, for /proc and /sys.
//
// A lookup makes a new inode, which lives as long as someone uses it. Its number comes from its
// parent's and its name, and so is the same each time. Each final class derives from
// SlabAllocated too. For a symbolic link, use SymbolicLink::create(attributes_of(...), text), or
// derive from Link.
#pragma once

#include "fs/vfs/directory.hh"
#include "fs/vfs/symbolic_link.hh"

class SyntheticFile : public Inode {
 public:
  // Runs at each read from offset zero, with no lock held. It may sleep.
  virtual Result<> generate(TextSink& /*text*/) { return Error(EINVAL); }
  // Gets the bytes of one write, up to a page of them. It may sleep.
  virtual Result<> store(std::string_view /*text*/) { return Error(EINVAL); }

  Result<Ref<File>> open(int flags) override;
  Result<> truncate(u64) final { return {}; }

 protected:
  using Inode::Inode;
  // For what the permissions cannot say. It must not sleep.
  virtual Result<> check_open(int /*flags*/) { return {}; }
};

class SyntheticDirectory : public Directory {
 public:
  // For the constructor of a child. `mode` has the type and the permissions.
  InodeAttributes attributes_of(std::string_view name, u32 mode) const;

 protected:
  explicit SyntheticDirectory(const InodeAttributes& attributes)
      : Directory(attributes, Caching::kSomeNames) {}

  // Makes the child, or fails with ENOENT. It must not sleep, and neither must list().
  virtual Result<Ref<Inode>> find(std::string_view name) = 0;
  // For list(): adds the entry with the number that attributes_of() would give it.
  bool list_entry(Listing& listing, u64 position, std::string_view name, u32 type) const;

 private:
  Result<Borrowed<Dentry>> lookup_uncached(Name name) final;
};
