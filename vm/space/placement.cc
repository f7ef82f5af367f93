// Choosing addresses.
//
// Each core has an arena, and hands it out from the top down. Unmapping the latest mapping moves
// the cursor back, so a map-and-unmap loop stays on one slot. Any other pattern leaves a trail of
// empty radix nodes and page tables, which a sweep collects.
//
// What does not fit in the arena goes in the commons, below all the arenas. There each core has a
// second cursor, which any unmapping above it moves back, so that the commons stay packed.
#include "vm/space/aslr.hh"
#include "vm/space/steps.hh"

namespace {

using Pages = RadixArray<PageState>;

constexpr u64 kTopOfArenas = round_up(kUserPages.end, kArenaPages);
// For what is too large for an arena. It leaves the first 4 GiB to programs and their heaps.
constexpr Range kCommons = {u64{1} << 20, kTopOfArenas - (kMaxCores + 1) * kArenaPages};
constexpr u64 kLargestStackGap = u64{1} << 32;  // 16 TiB

// A mapping that starts on the boundary of the largest slot that it can fill takes fewest slots.
// Large pages need a boundary too.
u64 alignment_for(u64 pages) {
  constexpr unsigned kMostBits = 4 * Pages::kLevelBits;
  unsigned bits = std::bit_width(pages) - 1;
  unsigned slot_bits = std::min(bits - bits % Pages::kLevelBits, kMostBits);
  return u64{1} << (bits < kLargeOrder ? slot_bits : std::max(slot_bits, kLargeOrder));
}

[[gnu::noinline]] u64 random_start(Range arena, bool is_random) {
  return arena.end - round_down(aslr_random(is_random) % (kArenaPages / 8), Pages::kFanOut);
}

}  // namespace

void AddressSpace::leave_room_for_stack(u64 limit) {
  u64 pages = std::min(limit >> kPageShift, kLargestStackGap) + kStackGuardPages;
  if (pages > kStackPages.size() / 2) image.stack_gap = round_up(pages, kArenaPages);
}

Range AddressSpace::arena() const {
  u64 top = kTopOfArenas - (threaded() ? this_core() + 1 : 0) * kArenaPages;
  return {top - kArenaPages - image.stack_gap, std::min(top, kStackPages.first) - image.stack_gap};
}

Range AddressSpace::commons() const { return {kCommons.first, kCommons.end - image.stack_gap}; }

// Offers claim(Range) one place after another, from the top, while it fails with EEXIST. So does
// this, when it runs out of places.
Result<u64> AddressSpace::search(Range region, u64 pages, const Mapping& mapping, auto claim) {
  u64 alignment = alignment_for(pages);
  while (region.end >= round_up(region.first, alignment) + pages) {
    u64 first = round_down(region.end - pages, alignment);
    Result<> claimed = claim(Range{first, first + pages});
    if (claimed) return first;
    if (claimed.error() != EEXIST) return Error(claimed.error());
    region.end = below_obstacle({first, first + pages}, mapping);
  }
  return Error(EEXIST);
}

// The bottom of whatever occupies the range. A claim that fails may have taken a step's work.
[[gnu::noinline]] u64 AddressSpace::below_obstacle(Range range, const Mapping& mapping) {
  MappingHold held(mapping);
  yield_point();
  Pacer pacer(kPeeksPerStep);
  auto is_free = [](PageState state) { return state.kind() == PageState::Kind::kUnmapped; };
  u64 lowest = range.first;
  for (; lowest < range.end; pacer.step()) {
    auto [state, run] = pages_.peek_run(lowest);
    if (!is_free(state)) break;
    lowest = std::min(run.end, range.end);
  }
  for (; lowest > 0; pacer.step()) {
    auto [state, run] = pages_.peek_run(lowest - 1);
    if (is_free(state)) break;
    lowest = run.first;
  }
  return lowest;
}

// In these two, the thread may be on another core by the end, and then leaves the cursors alone.
Result<u64> AddressSpace::find_room(u64 pages, const Mapping& mapping, auto claim) {
  Range own = arena();
  CoreState& start = core_state();
  if (start.cursor == 0) [[unlikely]]
    start.cursor = random_start(own, image.is_random);

  if (pages < start.too_large) {
    Result<u64> found = search({own.first, start.cursor}, pages, mapping, claim);
    if (found && &core_state() == &start) start.cursor = *found;
    if (found.error() != EEXIST) return found;
  }
  return find_room_elsewhere(pages, mapping, claim);
}

// An arena that is known to be full comes last, since another core may have made room there.
[[gnu::noinline]] Result<u64> AddressSpace::find_room_elsewhere(u64 pages, const Mapping& mapping,
                                                                auto claim) {
  Range own = arena(), all = commons();
  CoreState& start = core_state();
  bool may_fit = pages < start.too_large;
  for (Range region : {may_fit ? own : Range(), Range{all.first, start.commons_cursor}, all,
                       may_fit ? Range() : own}) {
    Result<u64> found = search(region, pages, mapping, claim);
    if (found && &core_state() == &start) {
      (*found < all.end ? start.commons_cursor : start.cursor) = *found;
      if (*found < all.end) start.too_large = std::min(start.too_large, pages);
    }
    if (found.error() != EEXIST) return found;
  }
  return Error(ENOMEM);
}

[[gnu::flatten]] Result<u64> AddressSpace::map_anywhere(u64 pages, const Mapping& mapping,
                                                        u64 hint) {
  auto claim = [&](Range range) { return map_at(range, mapping, IfMapped::kFail); };
  if (hint && claim({hint, hint + pages})) return hint;
  u64 first = TRY(find_room(pages, mapping, claim));
  if (mapping.is_stack && core_state().cursor == first) [[unlikely]]
    core_state().cursor -= kStackGuardPages;
  return first;
}

Result<u64> AddressSpace::map_within(Range region, u64 pages, const Mapping& mapping) {
  Result<u64> found = search(region, pages, mapping,
                             [&](Range range) { return map_at(range, mapping, IfMapped::kFail); });
  return found.error() == EEXIST ? Error(ENOMEM) : found;
}

Result<u64> AddressSpace::move_anywhere(const Remapping& request) {
  return find_room(request.pages, {},
                   [&](Range range) { return move(request, range.first, IfMapped::kFail); });
}

// Aligning a mapping leaves a gap above it, and so above the cursor once it has gone.
void AddressSpace::reuse_addresses(Range range) {
  CoreState& own = core_state();
  if (range.first < commons().end) {
    if (own.commons_cursor != 0)
      own.commons_cursor = std::clamp(range.end, own.commons_cursor, commons().end);
    return;
  }
  own.too_large = kLargestInArena + 1;
  u64 gap = range.first - own.cursor;
  if ((gap == 0 || gap < alignment_for(range.size())) && range.end <= arena().end)
    own.cursor = range.end;
}

// A sweep costs as much as there are nodes in the arena, so it waits for as many new ones.
void AddressSpace::sweep_if_due(u64 page) {
  if (core_state().counts.overhead >= core_state().sweep_at) [[unlikely]]
    sweep_arena(page);
}

// Each step locks the whole arena, since the nodes that it folds may begin before it.
[[gnu::noinline]] void AddressSpace::sweep_arena(u64 page) {
  u64 first = round_down(page, kArenaPages);
  const Range whole = {first, first + kArenaPages};
  i64 nodes = 0;
  for (Range left = whole;; yield_point()) {
    LockedRange locked(*this, whole, LockedRange::Unchanging());
    Range part = locked.first_step(left, SmallCoreSet::all());
    nodes += locked.sweep(part);
    if ((left.first = part.end) == left.end) break;
  }
  core_state().sweep_at = core_state().counts.overhead + nodes + kSweepInterval;
}
