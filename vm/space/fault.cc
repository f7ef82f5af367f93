// Filling page tables from the radix array, and copying on write.
#include "kernel/arch/firmware/topology.hh"
#include "kernel/lib/string.hh"
#include "vm/space/locked_range.hh"

namespace {

// So many writes to one page after another are a sign that more will follow.
constexpr u64 kShortestStreak = 4;

bool suits_chunks(const PageState& state, Range slot) {
  return slot.size() >= kChunkPages &&
         (state.is_chunk() || (state.is_large() && !(state.flags() & Mapping::kNoChunks)));
}

}  // namespace

[[gnu::flatten]] Result<> AddressSpace::fault(u64 address, Access access, Use use) {
  u64 page = address >> kPageShift;
  if (page >= kUserPages.end) return Error(ENOENT);
  if (threaded()) {
    Result<> verdict;
    auto refuses = [&](Range, PageState state) {
      verdict = state.allows(access);
      if (verdict && state.file && !state.frame() && state.file->ends_before(page))
        verdict = Error(EFAULT);
      return !verdict;
    };
    if (pages_.has_settled({page, page + 1}, refuses)) return verdict;
  }

  PageState found;
  bool in_bulk = false, was_ready = false;
  {
    LockedRange locked(*this, {page, page + 1});
    auto [state, slot] = locked.get_run(page);
    TRY(state.allows(access));
    found = state;
    in_bulk = suits_chunks(state, slot);
    if (!in_bulk) {
      was_ready = access != Access::kWrite || (state.frame() && state.may_write_in_place());
      TRY(locked.fault_in(page, state, access, use));
    }
  }

  // A page that was ready for this access probably has neighbours that are too. A thread keeps off
  // them, unless they are code.
  if (in_bulk) {
    TRY(fault_in_bulk(page, access, use));
  } else if (threaded()) {
    if (access == Access::kExecute) fault_around(page, false);
  } else if (was_ready) {
    fault_around(page, !found.frame() && !found.file);
  } else if (found.file.is_plain()) {
    written_ = {page == written_.end ? written_.first : page, page + 1};
    if (written_.size() >= kShortestStreak) write_ahead(found, use);
  }
  return {};
}

// Returns the page after those that it maps.
//
// A large page locks its neighbours and costs memory, so it waits for a sign that this core will
// use all of it: a streak of faults on one chunk after another. With threads the streak must be
// long.
[[gnu::noinline, gnu::flatten]] Result<u64> AddressSpace::fault_in_bulk(u64 page, Access access,
                                                                        Use use) {
  Range chunk = aligned_around(page, kChunkPages), large = aligned_around(page, kLargePages);
  Range& streak = core_state().streak;
  if (chunk.first != streak.end && chunk.end != streak.first) streak = {chunk.first, chunk.first};
  bool go_large = threaded()
                      ? streak.size() >= kLargePages
                      : !streak.empty() || access != Access::kWrite || pages_.peek(page).is_chunk();
  auto extend_streak = [&](Range mapped) {
    streak = streak.hull(mapped);
    return mapped.end;
  };

  LockedRange locked(*this, go_large ? large : chunk);
  bool has_slots = !image.refuses_huge_pages && locked.make_radix(use);
  auto [state, slot] = locked.get_run(page);
  TRY(state.allows(access));
  if (suits_chunks(state, slot) && (state.is_chunk() || has_slots)) {
    if (go_large && TRY(locked.fault_in_large_page(large, state, access, use)))
      return extend_streak(large);
    if (TRY(locked.fault_in_chunk(chunk, state, access, use))) return extend_streak(chunk);
  }
  TRY(locked.fault_in(page, state, access, use));
  return page + 1;
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::populate(Range range, Access access) {
  for (u64 page = range.first; page < range.end; yield_point()) {
    Range block = range & aligned_around(page, kChunkPages);
    for (LockedRange locked(*this, block); page < block.end;) {
      auto [state, slot] = locked.get_run(page);
      TRY(state.allows(access));
      if (suits_chunks(state, slot)) break;
      u64 end = access == Access::kWrite && state.file.is_plain() &&
                        !(state.frame() && state.is_exclusive())
                    ? locked.fault_in_for_writing({page, block.end}, state, Use::kProgram)
                    : page;
      if (end == page) TRY(locked.fault_in(end++, state, access, Use::kProgram));
      page = end;
    }
    if (page < block.end) page = TRY(fault_in_bulk(page, access, Use::kProgram));
  }
  return {};
}

Result<> LockedRange::fault_in(u64 page, PageState state, Access access, Use use) {
  bool is_written_in_common = state.shared() && state.permits(Access::kWrite);
  PageTable::Entry* hardware =
      TRY(entries_for({page, page + 1}, is_written_in_common ? Access::kWrite : access, use));
  if (is_written_in_common) hardware->expect_shared_writes();
  bool is_in_no_table = !space_.threaded() && !hardware->present();
  Resolved resolved = TRY(resolve(page, state, access == Access::kWrite, use, is_in_no_table));
  if (space_.threaded() && !state.cores().contains(this_core())) {
    state.add_core(this_core());
    TRY(isolate(page, use));
    set_isolated(state);
  }
  auto rights = state.rights(resolved.writable);
  if (!state.frame() && state.file && !hardware->present() && state.cores().at_most(this_core())) {
    rights.counted = true;
    counts.file++;
  }
  hardware->grant(*resolved.page, rights);
  return {};
}

Result<bool> LockedRange::fault_in_chunk(Range block, PageState state, Access access, Use use) {
  bool write = access == Access::kWrite;
  if (write && state.is_chunk() && !state.is_exclusive()) return false;
  TRY(carve(block, use));

  if (write && !state.is_chunk()) {
    MemoryPolicy policy = policy_in_force(state.file.policy());
    Page* chunk = policy ? policy.allocate_chunk(block.first) : allocate_chunk();
    if (!chunk) return false;
    zero_bytes(chunk->data(), kChunkPages * kPageSize);
    withdraw(block, {.cores = state.cores()});
    state.set_frame(chunk->frame(), true);
    state.set_cores({});
    count_new_pages(kChunkPages);
  }
  if (space_.threaded()) state.add_core(this_core());
  fill(block, state);

  std::span<PageTable::Entry, kChunkPages> entries(TRY(entries_for(block, access, use)),
                                                   kChunkPages);
  if (state.is_chunk()) {
    PageTable::Entry::grant_all(entries, *state.private_page(0), 1,
                                state.rights(state.may_write_in_place()));
  } else {
    PageTable::Entry::grant_all(entries, *zero_page, 0, state.rights(false));
  }
  return true;
}

Result<bool> LockedRange::fault_in_large_page(Range block, PageState state, Access access,
                                              Use use) {
  const u32 first_frame = get(block.first).frame();
  u64 alike = 0, contiguous = 0, resident = 0;
  bool exclusive = true;
  SmallCoreSet cores;
  for_each(block, [&](Range run, PageState other) {
    if (!other.is_mapped_like(state) || !suits_chunks(other, run)) return;
    alike += run.size();
    cores.add(other.cores());
    if (!other.is_chunk()) return;
    resident += kChunkPages;
    contiguous += other.frame() == first_frame + (run.first - block.first) ? kChunkPages : 0;
    exclusive &= other.is_exclusive();
  });
  bool write = access == Access::kWrite;
  if (alike < kLargePages || (write && !exclusive)) return false;
  if (contiguous < kLargePages || first_frame % kLargePages) {
    if (write ? state.is_chunk() || !cores.at_most(this_core()) : resident > 0) return false;
    if (write && !TRY(gather_large_page(block, use))) return false;
  }

  if (space_.threaded()) {
    TRY(carve(block, use));
    update(block, [](Range, PageState used) {
      used.add_core(this_core());
      return used;
    });
  }
  PageTable::Entry* entry =
      TRY(space_.core_state().table.entry_for_block(block.first, use, counts.overhead));
  if (entry->is_table()) withdraw(block, {.cores = SmallCoreSet::only(this_core())});
  if (write || resident > 0) {
    entry->grant_large(*Page::at_frame(get(block.first).frame()),
                       state.rights(exclusive && state.permits(Access::kWrite)));
  } else {
    entry->grant_zeros(state.rights(false));
  }
  return true;
}

// Moves the block's chunks, which only this core has used, into a new large page. None leaves its
// node for that.
[[gnu::noinline, gnu::flatten]] Result<bool> LockedRange::gather_large_page(Range block, Use use) {
  TRY(carve(block, use));
  MemoryPolicy policy = policy_in_force(get(block.first).file.policy());
  Page* to = policy ? policy.allocate_large_page() : allocate_large_page();
  if (!to) return false;
  if (node_count() > 1 && has_pages_off_node(block, to->node)) return free_block(to), false;
  withdraw(block, {.cores = SmallCoreSet::only(this_core())});
  for (u64 page = block.first; page < block.end; page += kChunkPages, to += kChunkPages) {
    PageState state = get(page);
    if (state.is_chunk()) {
      copy_bytes(to->data(), state.private_page(0)->data(), kChunkPages * kPageSize);
      drop_frame(state);
    } else {
      zero_bytes(to->data(), kChunkPages * kPageSize);
    }
    state.set_frame(to->frame(), true);
    fill({page, page + kChunkPages}, state);
  }
  count_new_pages(kLargePages);
  return true;
}

[[gnu::noinline]] bool LockedRange::has_pages_off_node(Range range, unsigned node) const {
  bool found = false;
  for_each(range, [&](Range run, PageState state) {
    found |= state.frame() && state.private_page(run.first)->node != node;
  });
  return found;
}

Result<PageTable::Entry*> LockedRange::entries_for(Range range, Access access, Use use) {
  return space_.core_state().table.entries_for(range, access == Access::kWrite, use,
                                               counts.overhead);
}

Result<LockedRange::Resolved> LockedRange::resolve(u64 page, PageState& state, bool write, Use use,
                                                   bool is_in_no_table) {
  if (state.is_chunk() && write && !state.is_exclusive()) state = TRY(isolate(page, use));

  Page* original = nullptr;
  if (state.frame()) {
    original = state.private_page(page);
    bool writable = state.may_write_in_place();
    if (writable || !write) return Resolved{original, writable};
  } else if (state.file) {
    original = TRY(state.file->page_for_fault(page, write && state.shared()));
    if (!write && state.shared() && state.permits(Access::kWrite))
      return Resolved{original, !state.file->shape.source->notes_writes()};
    if (state.shared() || !write) return Resolved{original, write};
  } else {
    if (PageWatcher* watcher = space_.watcher_of(state)) [[unlikely]]
      return watcher->page_is_missing(page, write, use);
    if (!write) return Resolved{zero_page, false};
  }
  return Resolved{TRY(make_private(page, state, original, use, is_in_no_table)), true};
}

Result<Page*> LockedRange::make_private(u64 page, PageState& state, const Page* original, Use use,
                                        bool is_in_no_table) {
  TRY(isolate(page, use));
  Page* copy =
      TRY(or_no_memory(private_page::allocate_copy(original, state.file.policy(), page, use)));
  if (!is_in_no_table) withdraw({page, page + 1}, {.cores = state.cores()});
  if (state.frame()) drop_frame(state);
  count_new_pages(1);
  state.set_frame(copy->frame(), false);
  state.set_cores(space_.threaded() ? SmallCoreSet::only(this_core()) : SmallCoreSet());
  set_isolated(state);
  return copy;
}
