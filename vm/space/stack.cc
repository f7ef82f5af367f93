// Stacks: the first thread's, and mappings made with MAP_GROWSDOWN. A fault below one extends it.
#include "vm/space/steps.hh"

[[gnu::noinline]] void AddressSpace::note_stack(Range range) {
  bool is_other = range.first < stack_floor() || range.first >= image.stack_end;
  if (is_other && !has_other_stacks_.load(relaxed)) has_other_stacks_.store(true, relaxed);
}

// Most spaces have one stack, and a stray access elsewhere need not read other pages' slots.
std::optional<AddressSpace::Area> AddressSpace::stack_growth(u64 page, u64 limit) const {
  bool near_first_stack = page >= stack_floor() && page < image.stack_end;
  if (!near_first_stack && !has_other_stacks_.load(relaxed)) return std::nullopt;
  if (page < kUserPages.first || page >= kUserPages.end) return std::nullopt;

  auto no_pause = [] {};
  u64 highest = page + (limit >> kPageShift);  // that the stack's end may be
  u64 bottom = next_mapped({page, std::min(highest, kUserPages.end)}, no_pause);
  std::optional<Mapping> mapping = mapping_of(bottom);
  if (!mapping || !mapping->is_stack) return std::nullopt;
  if (highest < kUserPages.end) {
    u64 end =
        near_first_stack ? image.stack_end : end_of_area({bottom, highest + 1}, *mapping, no_pause);
    if (end > highest) return std::nullopt;
  }
  return Area{{page, bottom}, *mapping};
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::grow_stack(const Area& growth, Use use) {
  Range added = growth.range;
  Range gap = {added.first - std::min(added.first, kStackGuardPages), added.first};
  LockedRange locked(*this, {gap.first, added.end + 1});
  if (locked.get(added.first).mapped()) return {};
  if (added.empty() || !locked.get(added.end).is_part_of(growth.mapping, added.end)) return {};

  bool is_too_close = false;
  locked.for_each(gap, [&](Range, PageState below) {
    is_too_close = below.kind() == PageState::Kind::kMapped && below.permits(Access::kRead);
  });
  if (is_too_close) return Error(ENOENT);
  TRY(locked.carve(added, use));
  Result<> mapped = locked.map(added, growth.mapping, IfMapped::kFail);
  if (mapped.error() != EEXIST) return mapped;
  // What is in the way is another thread's mapping, or else is waiting to be unmapped.
  bool is_mapped = false;
  locked.for_each_series(added, [&](Range, PageState state) { is_mapped |= state.mapped(); });
  return is_mapped ? Result<>() : Error(ENOENT);
}
