#include "fs/ext4/disk/layout.hh"

#include <linux/magic.h>

#include "kernel/log/log.hh"
#include "kernel/mem/page.hh"

namespace ext4 {
namespace {

// By their bits, as tune2fs spells them.
constexpr std::array kIncompatibleNames = {"compression",
                                           "filetype",
                                           "needs_recovery",
                                           "journal_dev",
                                           "meta_bg",
                                           "",
                                           "extent",
                                           "64bit",
                                           "mmp",
                                           "flex_bg",
                                           "ea_inode",
                                           "",
                                           "dirdata",
                                           "metadata_csum_seed",
                                           "large_dir",
                                           "inline_data",
                                           "encrypt",
                                           "casefold"};
constexpr std::array kReadOnlyNames = {
    "sparse_super", "large_file", "btree_dir",     "huge_file", "uninit_bg",     "dir_nlink",
    "extra_isize",  "snapshot",   "quota",         "bigalloc",  "metadata_csum", "replica",
    "read-only",    "project",    "shared_blocks", "verity",    "orphan_present"};

constexpr u32 kKnownToReader =
    kFileTypes | kNeedsRecovery | kExtents | k64Bit | kFlexibleGroups | kChecksumSeed;
constexpr u32 kKnownToWriter = kSparseSuper | kLargeFile | kHugeFile | kManySubdirectories |
                               kExtraInodeSize | kMetadataChecksums | kOrphansPresent;

// Names each of the features in the log. False if there are none.
bool report(const Layout& layout, u32 features, std::span<const char* const> names,
            const char* outcome) {
  for (unsigned bit : SetBits(features)) {
    layout.warn("%s, since it has the feature %s (bit %u)", outcome,
                bit < names.size() && *names[bit] ? names[bit] : "unknown", bit);
  }
  return features != 0;
}

bool is_power_of(u32 number, u32 base) {
  while (number % base == 0) number /= base;
  return number == 1;
}

}  // namespace

void Layout::warn(const char* format, ...) const {
  constexpr unsigned kMostComplaints = 20;
  if (complaints_++ >= kMostComplaints) return;
  FixedText<160> text;
  text.append(device.name());
  text.append(": ");
  va_list arguments;
  va_start(arguments, format);
  text.print_list(format, arguments);
  va_end(arguments);
  log_warning("ext4: %.*s", static_cast<int>(text.view().size()), text.view().data());
}

Error Layout::damaged(const char* what, u64 number) const {
  warn("%s %lu is damaged; run e2fsck", what, number);
  return Error(EUCLEAN);
}

Result<> Layout::read() {
  Page* page = TRY(or_no_memory(allocate_page(Use::kObject)));
  AtExit discard([page] { free_page(page); });
  TRY(read_superblock(page->data()));
  TRY(check_geometry());
  return read_descriptors(page->data(), super.inodes / super.inodes_per_group);
}

Result<> Layout::read_superblock(u8* page) {
  if (device.size() < kPageSize) return Error(EINVAL);
  block::Batch batch(device);
  batch.read(0, {page, kPageSize});
  TRY(batch.finish());
  super = load_unaligned<SuperblockRecord>(page + SuperblockRecord::kOffset);
  if (super.magic != EXT4_SUPER_MAGIC) return Error(EINVAL);
  if (has_checksums() && super.checksum != checksum_of_superblock())
    return damaged("superblock", 0);

  constexpr u32 kSmallestShift = 10;
  const char* refusal = "it cannot be mounted";
  if (report(*this, super.incompatible & ~kKnownToReader, kIncompatibleNames, refusal) ||
      report(*this, super.read_only_compatible & kBigAllocation, kReadOnlyNames, refusal)) {
    return Error(EINVAL);
  }
  if (!has(kExtents)) return warn("%s, since it lacks the feature extent", refusal), Error(EINVAL);
  if (super.block_order > kPageShift - kSmallestShift ||
      1U << (kSmallestShift + super.block_order) < device.disk.sector_size) {
    return warn("%s: its blocks are over a page or under a sector", refusal), Error(EINVAL);
  }
  block_shift = kSmallestShift + super.block_order;
  block_size = 1 << block_shift;
  blocks = join(super.blocks_low, has(k64Bit) ? super.blocks_high : 0);
  descriptor_size = has(k64Bit) ? super.descriptor_size : sizeof(GroupDescriptor) / 2;
  seed = has(kChecksumSeed) ? super.checksum_seed : checksum(~0U, super.uuid);
  if (blocks > device.size() >> block_shift)
    return warn("%s: it is larger than its device", refusal), Error(EINVAL);
  return {};
}

Result<> Layout::check_geometry() const {
  auto fits_bitmap = [&](u32 bits) { return bits > 0 && bits % 8 == 0 && bits <= 8 * block_size; };
  constexpr u32 kReservedInodes = 10;
  bool is_sound = fits_bitmap(super.blocks_per_group) && fits_bitmap(super.inodes_per_group) &&
                  super.first_block == SuperblockRecord::kOffset / block_size &&
                  blocks > super.first_block && std::has_single_bit(super.inode_size) &&
                  super.inode_size >= InodeRecord::kBaseSize && super.inode_size <= block_size &&
                  super.first_inode > kReservedInodes &&
                  super.first_inode <= super.inodes_per_group &&
                  (!has(k64Bit) || descriptor_size == sizeof(GroupDescriptor)) &&
                  super.inodes == ((blocks - 1 - super.first_block) / super.blocks_per_group + 1) *
                                      super.inodes_per_group;
  return is_sound ? Result<>() : damaged("superblock", 0);
}

Result<> Layout::read_descriptors(u8* page, u32 count) {
  groups = TRY(HeapArray<GroupDescriptor>::create(count));
  system_blocks_.clear();
  u64 backup_size = 1 + blocks_for(u64{count} * descriptor_size) + super.reserved_descriptor_blocks;
  u64 table_size = blocks_for(u64{super.inodes_per_group} * super.inode_size);
  block::Batch batch(device);
  for (u32 group = 0; group < count; group++) {
    u64 place = place_of_descriptor(group);
    if (place % block_size == 0) {
      batch.read(place, {page, block_size});
      TRY(batch.finish());
    }
    GroupDescriptor& descriptor = groups[group] = {};
    copy_bytes(&descriptor, page + place % block_size, descriptor_size);
    if ((has_checksums() && descriptor.checksum != checksum_of_descriptor(group)) ||
        descriptor.free_blocks() > blocks_of_group(group).count ||
        std::max(descriptor.free_inodes(), descriptor.fresh_inodes()) > super.inodes_per_group) {
      return damaged("the descriptor of group", group);
    }
    if (has_backup(group))
      TRY(system_blocks_.push_back({blocks_of_group(group).first, backup_size}));
    TRY(system_blocks_.push_back({descriptor.block_bitmap(), 1}));
    TRY(system_blocks_.push_back({descriptor.inode_bitmap(), 1}));
    TRY(system_blocks_.push_back({descriptor.table(), table_size}));
  }
  return merge_system_blocks();
}

bool Layout::has_backup(u32 group) const {
  if (group == 0) return true;
  if (has(kSparseSuper2)) return group == super.backup_groups[0] || group == super.backup_groups[1];
  return !has(kSparseSuper) || is_power_of(group, 3) || is_power_of(group, 5) ||
         is_power_of(group, 7);
}

Result<> Layout::merge_system_blocks() {
  // A heap, since it needs no stack.
  std::ranges::make_heap(system_blocks_, {}, &Run::first);
  std::ranges::sort_heap(system_blocks_, {}, &Run::first);
  size_t kept = 0;
  u64 end = super.first_block;
  for (Run run : system_blocks_) {
    if (run.first < end || run.first > blocks || run.count > blocks - run.first)
      return damaged("the layout near block", run.first);
    if (kept > 0 && run.first == end) {
      system_blocks_[kept - 1].count += run.count;
    } else {
      system_blocks_[kept++] = run;
    }
    end = run.end();
  }
  system_blocks_.truncate(kept);
  return {};
}

Result<> Layout::add_system_blocks(Run run) {
  if (!may_belong_to_file(run)) return damaged("the layout near block", run.first);
  return system_blocks_.insert(system_blocks_.size() - system_blocks_from(run.first).size(), run);
}

std::span<const Run> Layout::system_blocks_from(u64 block) const {
  return {std::ranges::upper_bound(system_blocks_, block, {}, &Run::end), system_blocks_.end()};
}

u64 Layout::count_system_blocks() const {
  u64 count = super.first_block;
  for (Run run : system_blocks_) count += run.count;
  return count;
}

bool Layout::may_belong_to_file(Run run) const {
  std::span later = system_blocks_from(run.first);
  return run.first > super.first_block && run.end() <= blocks &&
         (later.empty() || run.end() <= later.front().first);
}

Result<> Layout::check_writable() const {
  const char* refusal = "it can be mounted only read-only";
  if (device.disk.is_read_only) return Error(EROFS);
  if (report(*this, super.read_only_compatible & ~kKnownToWriter, kReadOnlyNames, refusal))
    return Error(EROFS);
  if (has(kHasJournal) && super.journal_inode) return {};
  return warn("%s, since it has no journal of its own", refusal), Error(EROFS);
}

Run Layout::blocks_of_group(u32 group) const {
  u64 first = super.first_block + u64{group} * super.blocks_per_group;
  return {first, std::min<u64>(super.blocks_per_group, blocks - first)};
}

u64 Layout::place_of_inode(u32 number) const {
  return offset_of(groups[group_of_inode(number)].table()) +
         u64{(number - 1) % super.inodes_per_group} * super.inode_size;
}

u16 Layout::checksum_of_descriptor(u32 group) const {
  const GroupDescriptor& descriptor = groups[group];
  return checksum_without(checksum(seed, bytes_of(group)),
                          bytes_of(descriptor).first(descriptor_size), descriptor.checksum);
}

u32 Layout::checksum_of_superblock() const {
  return checksum(~0U, bytes_of(super).first(offsetof(SuperblockRecord, checksum)));
}

}  // namespace ext4
