// The flags of chattr. An inode keeps them among its marks, in the same bits.
#pragma once

#include <linux/fs.h>

#include "fs/vfs/inode.hh"

inline constexpr u8 kInodeFlags = FS_IMMUTABLE_FL | FS_APPEND_FL | FS_NODUMP_FL;
static_assert(Inode::kImmutable == FS_IMMUTABLE_FL && Inode::kAppendOnly == FS_APPEND_FL &&
              Inode::kNoDump == FS_NODUMP_FL);

inline bool has_inode_flags(const Superblock& superblock) {
  return !superblock.traits.is_synthetic && !superblock.traits.is_remote;
}

inline u32 inode_flags(const Inode& inode) { return inode.marks() & kInodeFlags; }

// It passes over any other flag, and does not tell the superblock.
inline void store_inode_flags(Inode& inode, u32 flags) {
  inode.add_marks(flags & kInodeFlags);
  if (inode_flags(inode) & ~flags) inode.remove_marks(kInodeFlags & ~flags);
}
