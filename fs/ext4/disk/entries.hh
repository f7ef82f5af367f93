// The blocks of one directory. All calls need the volume's mutex.
//
// Lookups never come here, since all the names are in memory. So an index that Linux has built
// is only in the way: it becomes empty blocks before the first change, and Linux then searches the
// directory from end to end until `e2fsck -D` builds another.
#pragma once

#include "fs/ext4/disk/stored_inode.hh"

namespace ext4 {

class Entries : Pinned {
 public:
  // At most the blocks that adding or removing one entry edits, apart from those of the groups.
  static constexpr u64 kCost = 6;

  class Visitor {
   public:
    // `format` is an S_IF constant or zero, and `place` is for StoredInode::places. It may read
    // other blocks.
    virtual Result<> visit(std::string_view name, u32 inode, u32 format, u32 place) = 0;

   protected:
    ~Visitor() = default;
  };

  explicit Entries(StoredInode& directory) : directory_(directory) {}

  // In bytes, as of the last commit. It needs no lock.
  u64 size() const {
    return std::max<u64>(
        {directory_.loaded_size, grown_size_.load(relaxed), directory_.volume.layout.block_size});
  }

  // Visits all but "." and "..".
  Result<> load(Visitor& visitor);
  // Before it changes, for which it must have been loaded. It may commit.
  Result<> drop_index();

  // The caller stores the directory afterwards. The first makes the first block of a new one.
  Result<> set_parent(u32 parent);
  Result<> add(std::string_view name, StoredInode& child);
  Result<> remove(std::string_view name, const StoredInode& child);

 private:
  class Block;

  Result<Block> read(u32 index);
  Result<Block> append();
  Result<bool> remove_from(u32 index, std::string_view name, u32 inode);

  StoredInode& directory_;
  Vector<u16> room_;  // at least the largest entry that would fit, by block
  Vector<u32> index_blocks_;
  std::atomic<u64> grown_size_ = 0;
  u32 lowest_with_room_ = 0;
  bool is_loaded_ = false;
};

}  // namespace ext4
