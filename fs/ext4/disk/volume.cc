// Opening, closing and committing. groups.cc has the bitmaps.
#include "fs/ext4/disk/volume.hh"

#include "kernel/time/clock.hh"

namespace ext4 {

Result<> Volume::open() {
  TRY(layout.read());
  if (layout.has(kHasJournal) && layout.super.journal_inode) {
    TRY(open_journal());
  } else if (layout.has(kNeedsRecovery)) {
    return layout.warn("it needs recovery from a journal on another device"), Error(EINVAL);
  }
  TRY(space.start());
  TRY(inodes.start());
  free_blocks_ = space.blocks.count_free(), free_inodes_ = inodes.count_free();
  is_group_changed_ = TRY(HeapArray<bool>::create(layout.groups.size()));
  std::ranges::fill(is_group_changed_, false);
  return {};
}

Result<> Volume::open_journal() {
  u32 number = layout.super.journal_inode;
  if (number >= layout.super.first_inode) return layout.damaged("superblock", 0);
  const InodeRecord& record = *TRY(read_inode(number));
  if (!journal.blocks.load(*this, record.contents, layout.seed_of_inode(number, record.generation)))
    return layout.damaged("inode", number);
  TRY(journal.read_superblock());

  if (layout.has(kNeedsRecovery)) {
    if (layout.device.disk.is_read_only)
      return layout.warn("it needs recovery, and the disk is read-only"), Error(EROFS);
    u32 block_size = layout.block_size;
    TRY(journal.replay());
    buffers.trim(0);
    TRY(layout.read());
    if (layout.block_size != block_size) return layout.damaged("superblock", 0);
  }
  for (u64 block = 0; block < journal.blocks.last_before(ExtentMap::kLogicalEnd).logical_end();) {
    Extent extent = journal.blocks.find(block);
    if (extent.first) TRY(layout.add_system_blocks(extent));
    block += extent.count;
  }

  // Its blocks are all in memory until the commit.
  constexpr u64 kShareOfMemory = 16;
  capacity_ = std::min(journal.capacity(), memory_usage().total_pages / kShareOfMemory);
  return {};
}

// Only while the journal is empty.
Result<> Volume::write_superblock_in_place() {
  TRY(store_superblock());
  buffers.note_committed();
  return buffers.write_home();
}

Result<> Volume::begin_writing() {
  if (has_failed()) return Error(EROFS);
  TRY(layout.check_writable());
  SuperblockRecord& super = layout.super;
  if (super.state & SuperblockRecord::kHasErrors) layout.warn("it has errors; run e2fsck");
  super.incompatible |= kNeedsRecovery;
  super.mounts++;
  super.mount_time = super.write_time = seconds_of(timestamp_now());
  Result<> begun = write_superblock_in_place();
  if (begun) begun = journal.restart();
  if (!begun) return fail(begun.error());
  is_writing_ = true;
  return {};
}

Result<> Volume::end_writing() {
  if (!is_writing_.exchange(false)) return {};
  if (has_failed()) return Error(EIO);
  Result<> ended = [&]() -> Result<> {
    TRY(commit());
    TRY(buffers.write_home());
    TRY(journal.close());
    give_back(freed_by_checkpoint_);
    layout.super.incompatible &= ~kNeedsRecovery;
    layout.super.write_time = seconds_of(timestamp_now());
    return write_superblock_in_place();
  }();
  return ended ? ended : fail(ended.error());
}

Error Volume::fail(int error) {
  if (!has_failed_.exchange(true))
    layout.warn("a commit has failed with error %d, so it is now read-only", error);
  return Error(EIO);
}

u32 Volume::checksum_of(u32 number, const InodeRecord& record) const {
  std::span<const u8> all(bytes_of(record).data(), layout.super.inode_size);
  u32 sum = checksum_without(layout.seed_of_inode(number, record.generation),
                             all.first(InodeRecord::kBaseSize), record.checksum_low);
  std::span rest = all.subspan(InodeRecord::kBaseSize);
  if (has_field(record, record.checksum_high))
    return checksum_without(sum, rest, record.checksum_high);
  return static_cast<u16>(checksum(sum, rest));
}

void Volume::seal(u32 number, InodeRecord& record) const {
  if (!layout.has_checksums()) return;
  u32 sum = checksum_of(number, record);
  record.checksum_low = sum;
  if (has_field(record, record.checksum_high)) record.checksum_high = sum >> 16;
}

Result<const InodeRecord*> Volume::read_inode(u32 number) {
  constexpr u64 kReadAhead = 16;
  u32 group = layout.group_of_inode(number), per_group = layout.super.inodes_per_group;
  u32 in_use = layout.has(group, GroupDescriptor::kInodesUninitialised) ? 0
               : layout.has_checksums() ? per_group - layout.groups[group].fresh_inodes()
                                        : per_group;
  if ((number - 1) % per_group >= in_use) return layout.damaged("the name of inode", number);

  u64 place = layout.place_of_inode(number), block = place >> layout.block_shift;
  u64 last = layout.place_of_inode(group * per_group + in_use) >> layout.block_shift;
  Buffer& buffer = *TRY(buffers.read(block, std::min(kReadAhead, last - block + 1)));
  const auto& record = *buffer.at<InodeRecord>(place % layout.block_size);
  u16 size = layout.super.inode_size;
  if (size > InodeRecord::kBaseSize && record.extra_size > size - InodeRecord::kBaseSize)
    return layout.damaged("inode", number);
  u16 high = has_field(record, record.checksum_high) ? record.checksum_high : 0;
  if (layout.has_checksums() && join(record.checksum_low, high) != checksum_of(number, record))
    return layout.damaged("inode", number);
  return &record;
}

Result<> Volume::store_superblock() {
  SuperblockRecord& super = layout.super;
  super.free_blocks_low = free_blocks_;
  if (layout.has(k64Bit)) super.free_blocks_high = free_blocks_ >> 32;
  super.free_inodes = free_inodes_;
  if (layout.has_checksums()) super.checksum = layout.checksum_of_superblock();
  Buffer& buffer = *TRY(buffers.read(super.first_block));
  u8* stored = buffer.at(SuperblockRecord::kOffset % layout.block_size);
  if (__builtin_memcmp(stored, &super, sizeof super) == 0) return {};
  buffers.edit(buffer);
  copy_bytes(stored, &super, sizeof super);
  return {};
}

Result<> Volume::make_room(u64 cost) {
  constexpr u64 kForSuperblock = 1;
  if (buffers.transaction_size() + cost + kForSuperblock <= std::min(capacity_, journal.room()))
    return {};
  TRY(commit());
  return cost + kForSuperblock > journal.room() ? checkpoint() : Result<>();
}

Result<> Volume::commit() {
  if (has_failed()) return Error(EIO);
  if (buffers.transaction_size() == 0) return {};
  TRY(store_groups());
  TRY(store_superblock());
  if (buffers.transaction_size() > journal.room()) return Error(EOVERFLOW);
  for (Buffer& buffer : buffers.transaction()) {
    size_t size = layout.block_size - sizeof(EntriesTail);
    if (buffer.seed_of_entries)
      buffer.at<EntriesTail>(size)->checksum =
          checksum(*buffer.seed_of_entries, {buffer.at(), size});
  }
  has_unflushed_data = false;
  TRY(journal.commit(buffers.transaction()));
  buffers.note_committed();
  give_back(freed_by_commit_);
  for (Run run : freed_inodes_) inodes.give_back(run);
  freed_inodes_.clear();
  if (journal.capacity() - journal.room() > capacity_) TRY(checkpoint());
  buffers.trim(Buffers::kMostClean);
  return {};
}

Result<> Volume::checkpoint() {
  if (journal.room() == journal.capacity()) return {};
  TRY(buffers.write_home());
  TRY(journal.restart());
  give_back(freed_by_checkpoint_);
  return {};
}

void Volume::give_back(Vector<Run>& runs) {
  for (Run run : runs) space.give_back(run);
  runs.clear();
}

}  // namespace ext4
