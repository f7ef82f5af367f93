// The two places in which the disk keeps an inode's extended attributes: what is left of its
// record, and one block. Linux lets inodes with the same attributes share a block, and counts its
// users. Such a block is copied before it is changed.
//
// All calls need the volume's mutex.
#pragma once

#include "fs/ext4/disk/volume.hh"
#include "fs/ext4/disk/xattr_area.hh"

namespace ext4 {

class StoredXattrs {
 public:
  // At most the blocks that storing both edits: the record, two blocks, and their groups' own.
  static constexpr u64 kCost = 7;

  StoredXattrs(Volume& volume, u32 inode) : volume_(volume), inode_(inode) {}

  // The bytes that a record has for them, after its fields and a mark.
  static size_t bytes_in_record(const Layout& layout, u16 extra_size = kExtraSize);

  // The areas are sound, and good until the buffers are trimmed.
  struct Found {
    XattrArea in_record, in_block;
    size_t bytes_in_record = 0;
    bool owns_block = false;
  };
  Result<Found> read(const InodeRecord& record);

  // Each takes the bytes of an area. The block has room for its header.
  void store_in_record(InodeRecord& record, std::span<u8> bytes);
  Result<> store_block(InodeRecord& record, std::span<u8> bytes);
  Result<> release_block(InodeRecord& record);

 private:
  static constexpr u16 kExtraSize = sizeof(InodeRecord) - InodeRecord::kBaseSize;

  Result<Buffer*> read_block(u64 block);
  u32 checksum_of(const Buffer& buffer) const;
  void set_block(InodeRecord& record, u64 block) const;

  Volume& volume_;
  const u32 inode_;
};

}  // namespace ext4
