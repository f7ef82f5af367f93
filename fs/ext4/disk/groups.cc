// The groups' bitmaps, counts and tables of inodes, in the open transaction.
#include "fs/ext4/disk/insist.hh"
#include "fs/ext4/disk/volume.hh"

namespace ext4 {
namespace {

void add_to(u16& low, u16& high, i64 change) {
  split(static_cast<u32>(join(low, high) + change), low, high);
}

void append(Vector<Run>& runs, Run run) {
  if (!runs.empty() && runs.back().end() == run.first) {
    runs.back().count += run.count;
  } else {
    insist([&] { return runs.push_back(run); });
  }
}

}  // namespace

Result<Bitmap> Volume::edit_bitmap(Allocator& allocator, u32 group) {
  TRY(allocator.load(group));
  if (!std::exchange(is_group_changed_[group], true)) {
    insist([&] { return changed_groups_.push_back(group); });
    TRY(buffers.edit(layout.place_of_descriptor(group) >> layout.block_shift));
  }
  u64 block = allocator.bitmap_block(group);
  if (layout.has(group, allocator.uninitialised())) {
    allocator.fill_uninitialised(group, buffers.replace(block).at<u64>());
    layout.groups[group].flags &= ~allocator.uninitialised();
  }
  return Bitmap(TRY(buffers.edit(block))->at<u64>());
}

Result<> Volume::mark_blocks(Run run, bool is_used) {
  while (run.count > 0) {
    u32 group = layout.group_of_block(run.first);
    Run own = layout.blocks_of_group(group);
    Run bits = {run.first - own.first, std::min(run.end(), own.end()) - run.first};
    Bitmap bitmap = TRY(edit_bitmap(space.blocks, group));
    if (!bitmap.all_are(!is_used, bits)) return layout.damaged("a bitmap of group", group);
    bitmap.set(is_used, bits);
    i64 gained = static_cast<i64>(bits.count) * (is_used ? -1 : 1);
    add_to(layout.groups[group].free_blocks_low, layout.groups[group].free_blocks_high, gained);
    free_blocks_ += gained;
    run = {run.first + bits.count, run.count - bits.count};
  }
  return {};
}

Result<> Volume::free_data(Run run) {
  TRY(mark_blocks(run, false));
  append(freed_by_commit_, run);
  return {};
}

Result<u64> Volume::allocate_metadata(u64 goal) {
  Run run = TRY(space.place(1, goal));
  TRY(claim_blocks(run));
  return run.first;
}

Result<> Volume::free_metadata(Run run) {
  TRY(mark_blocks(run, false));
  for (u64 block = run.first; block < run.end(); block++)
    append(buffers.forget(block) ? freed_by_checkpoint_ : freed_by_commit_, {block, 1});
  return {};
}

Result<> Volume::mark_inode(u32 number, bool is_directory, bool is_used) {
  u32 group = layout.group_of_inode(number);
  Run bit = {(number - 1) % layout.super.inodes_per_group, 1};
  Bitmap bitmap = TRY(edit_bitmap(inodes, group));
  if (!bitmap.all_are(!is_used, bit)) return layout.damaged("a bitmap of group", group);
  bitmap.set(is_used, bit);
  GroupDescriptor& descriptor = layout.groups[group];
  i64 gained = is_used ? -1 : 1;
  add_to(descriptor.free_inodes_low, descriptor.free_inodes_high, gained);
  if (is_directory) add_to(descriptor.directories_low, descriptor.directories_high, -gained);
  free_inodes_ += gained;
  return {};
}

// e2fsck reads a table as far as its last inode that was ever used, so those below this one must
// be zeros. Whole blocks that it skips belong to nobody yet, and need no journal.
Result<> Volume::prepare_table(u32 group, u32 index) {
  GroupDescriptor& descriptor = layout.groups[group];
  u32 per_group = layout.super.inodes_per_group, in_use = per_group - descriptor.fresh_inodes();
  if (!layout.has_checksums() || index < in_use) return {};
  split(per_group - index - 1, descriptor.fresh_inodes_low, descriptor.fresh_inodes_high);

  u64 start = layout.place_of_inode(group * per_group + in_use + 1);
  u64 last = layout.place_of_inode(group * per_group + index + 1) >> layout.block_shift;
  if (size_t used = start % layout.block_size)
    zero_bytes(TRY(buffers.edit(start >> layout.block_shift))->at(used), layout.block_size - used);
  if (last < layout.blocks_for(start)) return {};

  const u8* zeros = buffers.replace(last).at();
  if (descriptor.flags & GroupDescriptor::kTableZeroed) return {};
  block::Batch batch(layout.device);
  for (u64 block = layout.blocks_for(start); block < last; block++)
    batch.write(layout.offset_of(block), {zeros, layout.block_size});
  return batch.finish();
}

Result<> Volume::claim_inode(u32 number, bool is_directory) {
  u32 group = layout.group_of_inode(number);
  if (layout.has(group, GroupDescriptor::kBlocksUninitialised))
    TRY(edit_bitmap(space.blocks, group));
  TRY(mark_inode(number, is_directory, true));
  return prepare_table(group, (number - 1) % layout.super.inodes_per_group);
}

Result<> Volume::free_inode(u32 number, bool is_directory) {
  TRY(mark_inode(number, is_directory, false));
  append(freed_inodes_, {number - 1, 1});
  return {};
}

Result<> Volume::store_groups() {
  auto seal_bitmap = [&](const Allocator& allocator, u32 group, u16& low, u16& high) {
    Buffer* bitmap = buffers.find(allocator.bitmap_block(group));
    if (bitmap && bitmap->is_in_transaction)
      split(allocator.checksum_of(bitmap->at<u64>()), low, high);
  };
  for (u32 group : changed_groups_) {
    GroupDescriptor& descriptor = layout.groups[group];
    if (layout.has_checksums()) {
      seal_bitmap(space.blocks, group, descriptor.block_checksum_low,
                  descriptor.block_checksum_high);
      seal_bitmap(inodes, group, descriptor.inode_checksum_low, descriptor.inode_checksum_high);
      descriptor.checksum = layout.checksum_of_descriptor(group);
    }
    u64 place = layout.place_of_descriptor(group);
    copy_bytes(TRY(buffers.edit(place >> layout.block_shift))->at(place % layout.block_size),
               &descriptor, layout.descriptor_size);
    is_group_changed_[group] = false;
  }
  changed_groups_.truncate(0);
  return {};
}

}  // namespace ext4
