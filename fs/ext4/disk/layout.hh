// Where things lie on one disk, and which features it has. The disk is not trusted: all that is
// read from it is checked before it decides an address.
#pragma once

#include "fs/ext4/disk/checksum.hh"
#include "fs/ext4/disk/format.hh"
#include "kernel/dev/block/batch.hh"
#include "kernel/mem/vector.hh"

namespace ext4 {

class Layout : Pinned {
 public:
  explicit Layout(block::Device& device) : device(device) {}

  // Reads the superblock and the groups' descriptors, again if the journal has changed them.
  // EINVAL if it is not ext4, or has a feature that a reader must know; the log names that.
  Result<> read();
  // EROFS if a writer would have to know some other feature.
  Result<> check_writable() const;

  // Blocks that no file may hold.
  Result<> add_system_blocks(Run run);
  std::span<const Run> system_blocks_from(u64 block) const;
  u64 count_system_blocks() const;
  bool may_belong_to_file(Run run) const;

  bool has(Compatible feature) const { return super.compatible & feature; }
  bool has(ReadOnlyCompatible feature) const { return super.read_only_compatible & feature; }
  bool has(Incompatible feature) const { return super.incompatible & feature; }
  bool has_checksums() const { return has(kMetadataChecksums); }
  // Without some checksum of theirs, the descriptors' flags mean nothing.
  bool has(u32 group, GroupDescriptor::Flag flag) const {
    return (has_checksums() || has(kGroupChecksums)) && groups[group].flags & flag;
  }

  u64 offset_of(u64 block) const { return block << block_shift; }
  u64 blocks_for(u64 bytes) const { return (bytes + block_size - 1) >> block_shift; }
  u32 group_of_block(u64 block) const {
    return (block - super.first_block) / super.blocks_per_group;
  }
  Run blocks_of_group(u32 group) const;
  u32 group_of_inode(u32 number) const { return (number - 1) / super.inodes_per_group; }
  bool may_be_named(u32 inode) const { return inode >= super.first_inode && inode <= super.inodes; }
  // In bytes, from the start of the disk.
  u64 place_of_inode(u32 number) const;
  u64 place_of_descriptor(u32 group) const {
    return offset_of(super.first_block + 1) + u64{group} * descriptor_size;
  }

  u32 seed_of_inode(u32 number, u32 generation) const {
    return checksum(seed, bytes_of(std::array{number, generation}));
  }
  u16 checksum_of_descriptor(u32 group) const;
  u32 checksum_of_superblock() const;

  // Logs that something is damaged, and gives EUCLEAN.
  [[gnu::cold]] Error damaged(const char* what, u64 number) const;
  [[gnu::cold, gnu::format(printf, 2, 3)]] void warn(const char* format, ...) const;

  block::Device& device;
  SuperblockRecord super{};
  HeapArray<GroupDescriptor> groups;
  u64 blocks = 0;
  u32 block_size = 0, block_shift = 0, descriptor_size = 0, seed = 0;

 private:
  Result<> read_superblock(u8* page);
  Result<> check_geometry() const;
  Result<> read_descriptors(u8* page, u32 count);
  bool has_backup(u32 group) const;
  Result<> merge_system_blocks();

  Vector<Run> system_blocks_;  // sorted, and apart
  mutable std::atomic<unsigned> complaints_ = 0;
};

}  // namespace ext4
