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
    return take_from_quota(count) || reserve_slowly(count, claim);
  }
  // For what needs no new block, but is counted like what does.
  void overdraw(i64 count);
  void unreserve(i64 count);

  // Up to so many, near the goal unless that is zero. It may sleep.
  Result<Run> place(u64 count, u64 goal);
  void give_back(Run run);

  // All but the slack.
  u64 usable() const { return usable_; }
  // Blocks that root could reserve, and those of them that are kept for root.
  u64 count_free() { return usable_ - std::min(usable_, used()); }
  u64 kept_for_root() const { return usable_ - quota_.limit(); }

  Allocator blocks;

 private:
  bool take_from_quota(i64 count) { return debt_.load(relaxed) == 0 && quota_.take(count); }
  u64 used() { return quota_.used() + debt_.load(relaxed); }
  bool reserve_slowly(i64 count, Claim claim);
  void add_debt(i64 count);

  const Layout& layout_;
  u64 usable_ = 0;
  Quota quota_;
  // What has been taken beyond the quota. It is repaid first, or a core could spend what it had
  // just given back while another still owed.
  std::atomic<i64> debt_ = 0;
  SpinLock debt_lock_;
};

}  // namespace ext4
