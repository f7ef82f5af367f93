// An inode as the disk has it, with the changes to its blocks that the next commit is to store.
//
// An inode on the disk that has no name, or is half truncated, is on the list of orphans, so that
// recovery finishes the job.
//
// All calls need the volume's mutex, which comes before that of the contents.
#pragma once

#include <linux/stat.h>

#include "fs/ext4/disk/volume.hh"
#include "kernel/time/clock.hh"

namespace ext4 {

struct Attributes {
  u32 mode = 0, user = 0, group = 0;
  Timestamp accessed = 0, modified = 0, changed = 0;
  u32 flags = 0;  // those that a user can set
  bool operator==(const Attributes&) const = default;
};

// The bytes of a file, or the blocks of a directory or a long link.
struct Contents {
  // Frees the blocks in a range, from its end, until the cost reaches a limit. Returns where it
  // stopped.
  u64 remove(const Volume& volume, u64 first, u64 end, u64 limit);
  // The blocks have been placed, and their data is on the disk.
  void add(const Volume& volume, const Extent& extent);
  // At least the blocks that storing the changes would edit.
  u64 cost() const { return extents.cost() + marking_cost; }

  u64 size = 0;
  ExtentMap extents;
  Vector<Run> claimed, freed;
  u64 marking_cost = 0;
  bool is_being_cut = false;  // it still has blocks past its size that are to go
};

class StoredInode : Pinned {
 public:
  // At most the blocks that creating an inode, or storing one whose contents cost nothing, edits.
  static constexpr u64 kCost = 8;

  StoredInode(Volume& volume, u32 number) : volume(volume), number(number) {}

  // Fills in all but the extents.
  Result<> load(bool is_orphan = false);
  Result<> load_extents();
  bool has_extents() const { return has_extents_.load(acquire); }  // pairs with load_extents()
  // For one that the disk does not have yet. It needs no lock.
  void begin_new() { has_extents_ = true; }

  // Brings the inode up to date, creating it if need be. It leaves out changes to a regular file's
  // blocks, which may cost anything.
  Result<> store() { return store(*contents.lock()); }
  // The same with those, for which it makes room first.
  Result<> store_with_data();
  // Cuts a file down to so many blocks, in as many transactions as that takes.
  Result<> cut(u64 blocks);
  // For one with no name and no user.
  Result<> destroy();
  // For recovery: this is the first of the orphans that the disk lists.
  void adopt_as_first_orphan();

  bool is_directory() const { return S_ISDIR(attributes.mode); }
  u32 links() const;
  u32 seed() const { return volume.layout.seed_of_inode(number, generation_); }

  Volume& volume;
  const u32 number;
  Attributes attributes;
  bool is_on_disk = false;
  std::atomic<u32> names = 0;
  u32 subdirectories = 0;
  u32 flags = 0;
  u32 device = 0;
  u64 loaded_size = 0, loaded_sectors = 0;
  HeapArray<char> target;  // of a link, until the disk or the file tree has it
  // The blocks of its directories that its latest two names are in.
  std::array<u32, 2> places{};

  Guarded<Contents, Mutex> contents;

 private:
  Result<> load_target(const InodeRecord& record);
  Result<> store(Contents& own, bool with_data = false);
  Result<> create(InodeRecord& record, Contents& own);
  Result<> store_contents(InodeRecord& record, Contents& own);
  void store_attributes(InodeRecord& record) const;
  void become_orphan();
  Result<> leave_orphans();

  std::atomic<bool> has_extents_ = false;
  bool is_orphan_ = false, is_being_cut_ = false;
  u32 generation_ = 0, next_orphan_ = 0;
  StoredInode *earlier_orphan_ = nullptr, *later_orphan_ = nullptr;
};

// At a mount for writing: finishes the removals and truncations that a crash cut short.
Result<> release_orphans(Volume& volume);

}  // namespace ext4
