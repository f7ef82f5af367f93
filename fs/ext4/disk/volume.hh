// One ext4 file system on a disk, with its open transaction.
//
// Whoever reads or edits metadata holds `mutex`. The allocators and the files' data need no part of
// it. After any failure to edit or to commit, nothing more is written, so the disk stays as its
// last commit left it.
#pragma once

#include "fs/ext4/disk/journal.hh"
#include "fs/ext4/disk/space.hh"

namespace ext4 {

class Volume : Pinned {
 public:
  explicit Volume(block::Device& device) : layout(device) {}

  // Reads the layout, and replays the journal if that is needed.
  Result<> open();
  // Between these two, the disk is marked as needing recovery.
  Result<> begin_writing();
  Result<> end_writing();
  bool is_writing() const { return is_writing_.load(relaxed); }

  Error fail(int error);
  bool has_failed() const { return has_failed_.load(relaxed); }

  // The record is checked, and is good until the buffers are trimmed.
  Result<const InodeRecord*> read_inode(u32 number);
  // Calls change(InodeRecord&). Only as much of that is there as has_field() says.
  Result<> edit_inode(u32 number, auto change) {
    u64 place = layout.place_of_inode(number);
    Buffer& buffer = *TRY(buffers.edit(place >> layout.block_shift));
    auto& record = *buffer.at<InodeRecord>(place % layout.block_size);
    TRY(change(record));
    seal(number, record);
    return {};
  }
  bool has_field(const InodeRecord& record, const auto& field) const {
    auto end = reinterpret_cast<const u8*>(&field + 1) - bytes_of(record).data();
    return layout.super.inode_size > InodeRecord::kBaseSize &&
           end <= static_cast<i64>(InodeRecord::kBaseSize + record.extra_size);
  }

  // These change the bitmaps and the counts, in the open transaction.
  Result<> claim_inode(u32 number, bool is_directory);
  Result<> free_inode(u32 number, bool is_directory);
  Result<> claim_blocks(Run run) { return mark_blocks(run, true); }
  Result<> free_data(Run run);
  Result<u64> allocate_metadata(u64 goal);
  Result<> free_metadata(Run run);
  // At least the blocks that marking this run would edit.
  u64 cost_of(Run run) const { return 2 * (run.count / layout.super.blocks_per_group + 2); }

  // How many blocks one transaction may have.
  u64 capacity() const { return capacity_; }
  // Commits, and checkpoints, if the transaction could not grow by so many blocks otherwise. The
  // metadata must be consistent.
  Result<> make_room(u64 cost);
  Result<> commit();
  Result<> checkpoint();
  // Whether a checkpoint would free any.
  bool has_blocks_in_journal() const { return !freed_by_checkpoint_.empty(); }

  Mutex mutex;
  Layout layout;
  Buffers buffers{layout};
  Journal journal{layout};
  Space space{layout};
  Allocator inodes{layout, Allocator::Kind::kInodes};
  class StoredInode* first_orphan = nullptr;
  // Files' data has reached the disk, which may still lose it.
  alignas(kCacheLine) std::atomic<bool> has_unflushed_data = false;

 private:
  Result<> open_journal();
  Result<> write_superblock_in_place();
  u32 checksum_of(u32 number, const InodeRecord& record) const;
  void seal(u32 number, InodeRecord& record) const;

  // In groups.cc.
  Result<Bitmap> edit_bitmap(Allocator& allocator, u32 group);
  Result<> mark_blocks(Run run, bool is_used);
  Result<> mark_inode(u32 number, bool is_directory, bool is_used);
  Result<> prepare_table(u32 group, u32 index);
  Result<> store_groups();

  Result<> store_superblock();
  void give_back(Vector<Run>& runs);

  alignas(kCacheLine) std::atomic<bool> is_writing_ = false, has_failed_ = false;
  u64 capacity_ = 0;

  alignas(kCacheLine) Vector<u32> changed_groups_;
  HeapArray<bool> is_group_changed_;
  u64 free_blocks_ = 0, free_inodes_ = 0;  // as the open transaction has them
  Vector<Run> freed_by_commit_, freed_by_checkpoint_, freed_inodes_;
};

}  // namespace ext4
