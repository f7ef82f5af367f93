// Taking the faults that one fault foretells: on its neighbours, or on the pages ahead of a program
// that writes one after another.
#include "vm/space/locked_range.hh"

namespace {

constexpr u64 kNeighbourhoodPages = 16;
constexpr u64 kMostPagesAhead = 32;

}  // namespace

[[gnu::noinline, gnu::flatten]] void AddressSpace::fault_around(u64 page, bool with_zeros) {
  LockedRange locked(*this, aligned_around(page, kChunkPages));  // which is one slot
  static_cast<void>(locked.map_neighbours(aligned_around(page, kNeighbourhoodPages), with_zeros));
}

Result<> LockedRange::map_neighbours(Range window, bool with_zeros) {
  const Access access = space_.threaded() ? Access::kExecute : Access::kRead;
  if (space_.threaded()) {
    TRY(carve(window));
    update(window, [](Range, PageState state) {
      if (state.allows(Access::kExecute)) state.add_core(this_core());
      return state;
    });
  }

  PageTable::Entry* entries = TRY(entries_for(window, Access::kRead, Use::kProgram));
  for_each(window, [=, this](Range run, PageState state) {
    if (!state.allows(access)) return;
    PageTable::Entry* entry = entries + (run.first - window.first);
    if (state.frame()) {
      entry->grant(*state.private_page(run.first), state.rights(state.may_write_in_place()));
    } else if (state.file) {
      map_resident_pages(run, state, entry);
    } else if (with_zeros && !state.file.is_watched()) {
      entry->grant_absent(run.size(), state.rights(false), [](size_t) { return zero_page; });
    }
  });
  return {};
}

[[gnu::noinline]] void LockedRange::map_resident_pages(Range run, PageState state,
                                                       PageTable::Entry* entries) {
  std::array<Page*, kNeighbourhoodPages> pages;
  state.file->resident_pages(run.first, {pages.data(), run.size()});
  auto rights = state.rights(false);
  rights.counted = state.cores().at_most(this_core());
  size_t granted = entries->grant_absent(run.size(), rights, [&](size_t at) { return pages[at]; });
  if (rights.counted) counts.file += granted;
}

// It never fills more pages than the streak has already, so at most half of them are wasted. Like a
// chunk, it is a luxury that a program can refuse.
[[gnu::noinline, gnu::flatten]] void AddressSpace::write_ahead(PageState state, Use use) {
  Range ahead = Range{written_.end, written_.end + std::min(written_.size(), kMostPagesAhead)} &
                aligned_around(written_.end - 1, kChunkPages);
  if (ahead.empty() || state.flags() & Mapping::kNoChunks || image.refuses_huge_pages ||
      memory_is_short()) {
    return;
  }
  written_.end = LockedRange(*this, ahead).fault_in_for_writing(ahead, state, use);
}

[[gnu::noinline, gnu::flatten]] u64 LockedRange::fault_in_for_writing(Range range, PageState like,
                                                                      Use use) {
  SmallCoreSet cores;
  u64 end = range.first;
  for_each_series(range, [&](Range run, PageState state) {
    if (run.first != end || !state.is_mapped_like(like) || state.is_chunk()) return;
    cores.add(state.cores());
    end = run.end;
  });
  range.end = end;
  if (range.empty()) return range.first;

  withdraw(range, {.cores = cores});
  Result<PageTable::Entry*> entries = entries_for(range, Access::kWrite, use);
  if (!entries) return range.first;
  cores = space_.threaded() ? SmallCoreSet::only(this_core()) : SmallCoreSet();
  std::array<Page*, kChunkPages> pages;
  u64 done = 0, added = 0, limit = range.size();
  static_cast<void>(change_each(range, use, [&, cores, use](PageState state) {
    if (done == limit) return state;
    if (!state.frame() || !state.is_exclusive()) {
      const Page* original = state.frame() ? Page::at_frame(state.frame()) : nullptr;
      Page* copy = private_page::allocate_copy(original, {}, range.first + done, use);
      if (!copy) return limit = done, state;
      if (original) drop_frame(state);
      state.set_frame(copy->frame(), false);
      added++;
    }
    pages[done++] = Page::at_frame(state.frame());
    state.set_cores(cores);
    return state;
  }));
  count_new_pages(added);
  (*entries)->grant_absent(done, like.rights(true), [&](size_t at) { return pages[at]; });
  return range.first + done;
}
