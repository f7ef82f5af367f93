// ext4's records, as they lie on the disk. All are little-endian.
#pragma once

#include "kernel/lib/base.hh"

namespace ext4 {

// Consecutive blocks.
struct Run {
  u64 first = 0, count = 0;
  u64 end() const { return first + count; }
};

inline constexpr u32 kRootInode = 2;
inline constexpr u32 kMostLinks = 65000;

constexpr u64 join(u32 low, u32 high) { return low | u64{high} << 32; }
constexpr u32 join(u16 low, u16 high) { return low | u32{high} << 16; }
constexpr void split(u64 value, u32& low, u32& high) { low = value, high = value >> 32; }
constexpr void split(u32 value, u16& low, u16& high) { low = value, high = value >> 16; }

// Features that any driver may ignore.
enum Compatible : u32 {
  kHasJournal = 0x4,
  kExtendedAttributes = 0x8,
  kSparseSuper2 = 0x200,
  kOrphanFile = 0x1000,
};
// Those that a writer must know.
enum ReadOnlyCompatible : u32 {
  kSparseSuper = 0x1,
  kLargeFile = 0x2,
  kHugeFile = 0x8,
  kGroupChecksums = 0x10,
  kManySubdirectories = 0x20,
  kExtraInodeSize = 0x40,
  kBigAllocation = 0x200,
  kMetadataChecksums = 0x400,
  kOrphansPresent = 0x10000,
};
// Those that a reader must know.
enum Incompatible : u32 {
  kFileTypes = 0x2,
  kNeedsRecovery = 0x4,
  kExtents = 0x40,
  k64Bit = 0x80,
  kFlexibleGroups = 0x200,
  kChecksumSeed = 0x2000,
};

struct SuperblockRecord {
  static constexpr u64 kOffset = 1024;
  static constexpr u16 kHasErrors = 2;

  u32 inodes, blocks_low, reserved_low, free_blocks_low, free_inodes, first_block;
  u32 block_order, cluster_order, blocks_per_group, clusters_per_group, inodes_per_group;
  u32 mount_time, write_time;
  u16 mounts, most_mounts, magic, state, on_errors, minor_revision;
  u32 check_time, check_interval, creator, revision;
  u16 reserve_user, reserve_group;
  u32 first_inode;
  u16 inode_size, own_group;
  u32 compatible, incompatible, read_only_compatible;
  std::array<u8, 16> uuid;
  std::array<u8, 0xce - 0x78> unused_1;
  u16 reserved_descriptor_blocks;
  std::array<u8, 16> journal_uuid;
  u32 journal_inode, journal_device, first_orphan;
  std::array<u8, 0xfe - 0xec> unused_2;
  u16 descriptor_size;
  std::array<u8, 0x150 - 0x100> unused_3;
  u32 blocks_high, reserved_high, free_blocks_high;
  std::array<u8, 0x24c - 0x15c> unused_4;
  std::array<u32, 2> backup_groups;
  std::array<u8, 0x270 - 0x254> unused_5;
  u32 checksum_seed;
  std::array<u8, 0x280 - 0x274> unused_6;
  u32 orphan_file;
  std::array<u8, 0x3fc - 0x284> unused_7;
  u32 checksum;
};
static_assert(sizeof(SuperblockRecord) == 1024);

// A number whose halves lie apart. The high ones are absent without k64Bit.
struct GroupDescriptor {
  enum Flag : u16 { kInodesUninitialised = 1, kBlocksUninitialised = 2, kTableZeroed = 4 };

  u32 block_bitmap_low, inode_bitmap_low, table_low;
  u16 free_blocks_low, free_inodes_low, directories_low, flags;
  u32 unused_1;
  u16 block_checksum_low, inode_checksum_low, fresh_inodes_low, checksum;
  u32 block_bitmap_high, inode_bitmap_high, table_high;
  u16 free_blocks_high, free_inodes_high, directories_high, fresh_inodes_high;
  u32 unused_2;
  u16 block_checksum_high, inode_checksum_high;
  u32 unused_3;

  u64 block_bitmap() const { return join(block_bitmap_low, block_bitmap_high); }
  u64 inode_bitmap() const { return join(inode_bitmap_low, inode_bitmap_high); }
  u64 table() const { return join(table_low, table_high); }
  u32 free_blocks() const { return join(free_blocks_low, free_blocks_high); }
  u32 free_inodes() const { return join(free_inodes_low, free_inodes_high); }
  u32 directories() const { return join(directories_low, directories_high); }
  // Those at the end of the table that have never been used, and may hold anything.
  u32 fresh_inodes() const { return join(fresh_inodes_low, fresh_inodes_high); }
};
static_assert(sizeof(GroupDescriptor) == 64);

struct InodeRecord {
  static constexpr size_t kBaseSize = 128, kSector = 512;
  enum Flag : u32 {
    kUsersFlags = 0x70,  // immutable, append-only, and not to be dumped
    kIndexed = 0x1000,
    kCountsWholeBlocks = 0x40000,
    kHasExtents = 0x80000
  };

  u16 mode, user_low;
  u32 size_low, accessed, changed, modified;
  u32 deleted;  // or the next orphan
  u16 group_low, links;
  u32 sectors_low, flags, version;
  std::array<u8, 60> contents;  // the root of the extents, a short link's target, or a device
  u32 generation, xattr_block_low, size_high, unused_1;
  u16 sectors_high, xattr_block_high, user_high, group_high, checksum_low, unused_2;
  // From here on, only so many bytes are there as this says.
  u16 extra_size, checksum_high;
  u32 changed_extra, modified_extra, accessed_extra, created, created_extra;
  std::array<u32, 2> unused_3;

  u64 size() const { return join(size_low, size_high); }
  u64 xattr_block() const { return join(xattr_block_low, u32{xattr_block_high}); }
};
static_assert(sizeof(InodeRecord) == 160);

// A node of a file's tree of extents is this, and then entries of the same size.
struct ExtentHeader {
  static constexpr u16 kMagic = 0xf30a;
  u16 magic, entries, capacity, depth;
  u32 unused;
};
struct IndexRecord {
  u32 logical, child_low;
  u16 child_high, unused;
};
struct ExtentRecord {
  static constexpr u16 kLongest = 1 << 15;  // an unwritten one adds this to its length
  u32 logical;
  u16 length, first_high;
  u32 first_low;
};

// The name follows.
struct EntryRecord {
  u32 inode;
  u16 size;  // up to the next
  u8 name_length, type;
};
// With checksums, a block of entries ends in this.
struct EntriesTail {
  static constexpr EntryRecord kMark = {0, 12, 0, 0xde};
  EntryRecord mark;
  u32 checksum;
};

struct XattrHeader {
  static constexpr u32 kMagic = 0xea020000;
  u32 magic, users, blocks, hash, checksum;
  std::array<u32, 3> unused;
};
// The rest of the name follows.
struct XattrRecord {
  u8 name_length, prefix;
  u16 value_place;
  u32 value_inode, value_size, hash;
};

}  // namespace ext4
