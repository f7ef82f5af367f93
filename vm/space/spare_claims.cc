#include "vm/space/spare_claims.hh"

namespace spare_claims {
namespace {

// A set-associative table. While it holds anything it is retired again and again, which gives it a
// turn in each grace period, and keeps its core ticking.
class Spares final : private Retirable {
 public:
  bool take(PageState state) {
    Spare* spare = find(state);
    if (!spare || spare->count == 0) return false;
    spare->count--;
    spare->was_used = true;
    return true;
  }

  bool keep(PageState state) {
    Spare* spare = find(state) ?: add(state);
    if (!spare || spare->count == kMostForOneFrame || state.sharers() < spare->count + 2U)
      return false;
    spare->count++;
    spare->was_used = true;
    return true;
  }

 private:
  static constexpr unsigned kSets = 512, kWays = 4, kMostForOneFrame = 4;

  struct Spare {
    u32 frame;  // zero if the way is free
    bool is_chunk, was_used;
    u8 count;
  };
  using Set = std::array<Spare, kWays>;

  static unsigned set_of(u32 frame) { return (frame + frame / kChunkPages) % kSets; }

  Spare* find(PageState state) {
    for (Spare& spare : sets_[set_of(state.frame())]) {
      if (spare.frame == state.frame() && spare.is_chunk == state.is_chunk()) return &spare;
    }
    return nullptr;
  }

  Spare* add(PageState state) {
    unsigned index = set_of(state.frame());
    for (Spare& spare : sets_[index]) {
      if (spare.frame) continue;
      occupied_[index / 64] |= u64{1} << index % 64;
      if (!std::exchange(is_retired_, true)) retire();
      return &(spare = {state.frame(), state.is_chunk()});
    }
    return nullptr;
  }

  // Returns whether the set still holds anything.
  static bool drop_unused(Set& set) {
    bool has_any = false;
    for (Spare& spare : set) {
      if (std::exchange(spare.was_used, false)) {
        has_any = true;
        continue;
      }
      PageState state;
      state.set_frame(std::exchange(spare.frame, 0), spare.is_chunk);
      for (; spare.count > 0; spare.count--) state.drop_frame();
    }
    return has_any;
  }

  void reclaim() override {
    is_retired_ = false;
    for (unsigned word = 0; word < occupied_.size(); word++) {
      for (unsigned bit : SetBits(occupied_[word])) {
        if (!drop_unused(sets_[word * 64 + bit])) occupied_[word] &= ~(u64{1} << bit);
      }
      is_retired_ |= occupied_[word] != 0;
    }
    if (is_retired_) retire();
  }

  bool is_retired_ = false;
  std::array<u64, kSets / 64> occupied_{};
  std::array<Set, kSets> sets_{};
};
PER_CORE PerCore<std::optional<Spares>> spares;

}  // namespace

[[gnu::noinline]] bool take_spare(PageState state) { return *spares && (*spares)->take(state); }

[[gnu::noinline]] bool add_spare(PageState state) {
  return (*spares ? **spares : spares->emplace()).keep(state);
}

}  // namespace spare_claims
