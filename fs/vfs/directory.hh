// What every directory can do, whether its entries are stored or made up on demand.
#pragma once

#include "fs/name_table/name.hh"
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
  // The name is not "." or "..". ENOENT if it is not there.
  Result<Borrowed<Inode>> lookup(const Name& name);
  bool contains(const Name& name);
  virtual void list(Listing& listing) = 0;
  // The name of `child`, which was last known by a name with this hash. Empty if it has none here.
  virtual std::string_view name_of(const Inode& child, u64 hash) = 0;
  // Null unless entries can be added and removed.
  class MemfsDirectory* as_stored();

  // The root of a file system is its own parent.
  Directory& parent() const { return *parent_.load(acquire); }
  u64 name_hash() const { return name_hash_.load(relaxed); }
  bool is_within(const Directory& ancestor) const;
  Location location() { return {this, &parent(), name_hash()}; }

  Result<Ref<File>> open(int flags) final;
  Result<> truncate(u64) final { return Error(EISDIR); }

  // The table of mounts keeps these, and counts their references.
  std::atomic<Directory*> mounted = nullptr;      // the root that covers this directory
  std::atomic<Directory*> mount_point = nullptr;  // the directory that this root covers

 protected:
  // `parent` is null for a root.
  Directory(const InodeAttributes& attributes, Directory* parent, u64 name_hash,
            Class own_class = Class::kOther);
  ~Directory() override;
  // How a directory that stores nothing looks a name up. It is passed by value, so that a walk can
  // keep its own in registers.
  virtual Result<Borrowed<Inode>> make_up(Name /*name*/) { return Error(ENOENT); }
  void move_to(Directory& parent, u64 name_hash);
  // For a directory that is not a root, and that nothing can reach any more.
  Ref<Directory> take_parent() { return Ref<Directory>::adopt(parent_.exchange(this)); }

 private:
  std::atomic<Directory*> parent_;  // counted, unless it is this
  std::atomic<u64> name_hash_;
};
