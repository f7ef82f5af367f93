// A disk's free blocks, and the promises that have been made of them.
//
// A call that will need blocks reserves them from its core's share of a quota, and so learns of a
// full disk at once. They are placed later, and that takes them from the quota for good. Some slack
// is never promised, since trees of extents need blocks that no call can foresee.
#pragma once

#include "fs/ext4/disk/allocator.hh"
#include "fs/memfs/quota.hh"

namespace ext4 {

class Space : Pinned {
 public:
  explicit Space(const Layout& layout)
      : blocks(layout, Allocator::Kind::kBlocks), layout_(layout) {}
  Result<> start();

  // Only root may have the blocks that the superblock keeps back. A rename, which seldom needs a
  // block and may be how room is made, may have half of the slack too.
  enum class Claim : u8 { kUser, kRoot, kRename };
  // It does not sleep.
  [[nodiscard]] bool reserve(i64 count, Claim claim) {
    return quota_.take(count) || (claim != Claim::kUser && reserve_beyond_quota(count, claim));
  }
  // For what needs no new block, but is counted like what does.
  void overdraw(i64 count) { quota_.give_back(-count); }
  void unreserve(i64 count) { quota_.give_back(count); }

  // Up to so many, near the goal unless that is zero. It may sleep.
  Result<Run> place(u64 count, u64 goal);
  void give_back(Run run);

  // All but the slack.
  u64 usable() const { return usable_; }
  // Blocks that root could reserve, and those of them that are kept for root.
  u64 count_free() { return usable_ - std::min(usable_, quota_.used()); }
  u64 kept_for_root() const { return usable_ - quota_.limit(); }

  Allocator blocks;

 private:
  bool reserve_beyond_quota(i64 count, Claim claim);

  const Layout& layout_;
  u64 usable_ = 0;
  Quota quota_;
  SpinLock overdraft_lock_;
};

}  // namespace ext4
