#include "fs/ext4/disk/space.hh"

namespace ext4 {

Result<> Space::start() {
  constexpr u64 kMostSlack = 4096;
  TRY(blocks.start());
  TRY(quota_.allocate_shares());
  const SuperblockRecord& super = layout_.super;
  usable_ = layout_.blocks - std::min(kMostSlack, layout_.blocks / 50);
  u64 kept = join(super.reserved_low, layout_.has(k64Bit) ? super.reserved_high : 0);
  quota_.set_limit(usable_ - std::min(kept, usable_ / 2));
  overdraw(static_cast<i64>(layout_.blocks - blocks.count_free()));
  return {};
}

bool Space::reserve_beyond_quota(i64 count, Claim claim) {
  u64 ceiling = claim == Claim::kRoot ? usable_ : (usable_ + layout_.blocks) / 2;
  Holding locked(overdraft_lock_);
  if (quota_.used() + count > ceiling) return false;
  overdraw(count);
  return true;
}

Result<Run> Space::place(u64 count, u64 goal) {
  u64 first = layout_.super.first_block;
  Run run = TRY(blocks.take(count, goal ? std::optional(goal - first) : std::nullopt));
  overdraw(static_cast<i64>(run.count));
  return Run{first + run.first, run.count};
}

void Space::give_back(Run run) {
  blocks.give_back({run.first - layout_.super.first_block, run.count});
  unreserve(static_cast<i64>(run.count));
}

}  // namespace ext4
