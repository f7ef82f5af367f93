// The inodes that a crash left without a name, or in the middle of a truncation. Linux lists them
// in a chain from the superblock, or in a file; Abel uses only the chain.
#include "fs/ext4/disk/stored_inode.hh"

namespace ext4 {
namespace {

struct OrphanTail {
  static constexpr u32 kMagic = 0x0b10ca04;
  u32 magic, checksum;
};

Result<> release_first(Volume& volume) {
  u32 number = volume.layout.super.first_orphan;
  if (!volume.layout.may_be_named(number)) return volume.layout.damaged("orphan", number);
  StoredInode inode(volume, number);
  TRY(inode.load(true));
  inode.adopt_as_first_orphan();
  AtExit forget([&] { volume.first_orphan = nullptr; });
  if (inode.names == 0) return inode.destroy();
  u64 size = inode.contents.lock()->size;
  if (S_ISREG(inode.attributes.mode)) TRY(inode.cut(volume.layout.blocks_for(size)));
  TRY(volume.make_room(StoredInode::kCost));
  return inode.store();
}

// Moves the first orphan that a block of the file lists to the chain. False if it lists none.
Result<bool> chain_one(Volume& volume, const StoredInode& file, u64 block) {
  Layout& layout = volume.layout;
  TRY(volume.make_room(StoredInode::kCost));
  Buffer& buffer = *TRY(volume.buffers.read(block));
  size_t size = layout.block_size - sizeof(OrphanTail);
  auto& tail = *buffer.at<OrphanTail>(size);
  auto sum = [&] { return checksum(checksum(file.seed(), bytes_of(block)), {buffer.at(), size}); };
  if (tail.magic != OrphanTail::kMagic || (layout.has_checksums() && tail.checksum != sum()))
    return layout.damaged("the file of orphans at block", block);

  std::span numbers(buffer.at<u32>(), size / sizeof(u32));
  auto found = std::ranges::find_if(numbers, [](u32 number) { return number != 0; });
  if (found == numbers.end()) return false;
  u32 number = *found;
  if (!layout.may_be_named(number)) return layout.damaged("orphan", number);
  TRY(volume.read_inode(number));
  volume.buffers.edit(buffer);
  *found = 0;
  if (layout.has_checksums()) tail.checksum = sum();
  TRY(volume.edit_inode(number, [&](InodeRecord& record) {
    record.deleted = std::exchange(layout.super.first_orphan, number);
    return Result<>();
  }));
  return true;
}

Result<> chain_orphan_file(Volume& volume) {
  Layout& layout = volume.layout;
  if (!layout.may_be_named(layout.super.orphan_file)) return layout.damaged("superblock", 0);
  StoredInode file(volume, layout.super.orphan_file);
  TRY(file.load());
  TRY(file.load_extents());
  auto contents = file.contents.lock();
  for (u64 index = 0; index < layout.blocks_for(contents->size); index++) {
    Extent extent = contents->extents.find(index);
    if (!extent.has_data()) return layout.damaged("inode", file.number);
    while (TRY(chain_one(volume, file, extent.first))) continue;
  }
  layout.super.read_only_compatible &= ~kOrphansPresent;
  return {};
}

}  // namespace

Result<> release_orphans(Volume& volume) {
  if (volume.first_orphan) return {};  // they are this mount's own, from before it was read-only
  if (volume.layout.has(kOrphansPresent)) TRY(chain_orphan_file(volume));
  while (volume.layout.super.first_orphan) TRY(release_first(volume));
  return volume.commit();
}

}  // namespace ext4
