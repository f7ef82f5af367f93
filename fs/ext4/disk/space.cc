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

bool Space::reserve_slowly(i64 count, Claim claim) {
  u64 ceiling = claim == Claim::kUser   ? quota_.limit()
                : claim == Claim::kRoot ? usable_
                                        : (usable_ + layout_.blocks) / 2;
  Holding locked(debt_lock_);
  if (used() + count > ceiling) return false;
  add_debt(count);
  return true;
}

void Space::add_debt(i64 count) {
  debt_ += count;
  if (quota_.take(debt_)) debt_ = 0;
}

void Space::overdraw(i64 count) {
  if (take_from_quota(count)) return;
  Holding locked(debt_lock_);
  add_debt(count);
}

void Space::unreserve(i64 count) {
  if (debt_.load(relaxed) > 0) [[unlikely]] {
    Holding locked(debt_lock_);
    i64 repaid = std::min(count, debt_.load());
    debt_ -= repaid, count -= repaid;
  }
  quota_.give_back(count);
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
