// Filling page tables from the radix array, and copying on write.
#include "kernel/arch/image.hh"
#include "kernel/lib/string.hh"
#include "vm/locked_range.hh"

namespace {

// One slot locks a block, and so costs no more than one page does.
constexpr u64 kBlockPages = RadixArray<PageState>::kFanOut;
constexpr u64 kNeighbourhoodPages = 16;

alignas(kPageSize) u8 zeros[kPageSize];
Page* const zero_page = Page::at_frame(image_physical(zeros) >> kPageShift);

Range aligned_around(u64 page, u64 pages) {
  return {round_down(page, pages), round_down(page, pages) + pages};
}

Result<> check(const PageState& state, Access access) {
  if (!state.mapped()) return Error(ENOENT);
  if (!state.permits(access)) return Error(EACCES);
  return {};
}

bool may_write_in_place(const PageState& state) {
  return state.permits(Access::kWrite) && state.is_exclusive();
}

bool suits_chunks(const PageState& state, Range slot) {
  return slot.size() > 1 &&
         (state.is_chunk || (state.is_large && !(state.flags & Mapping::kNoChunks)));
}

PageTable::Entry::Rights rights_of(const PageState& state, bool writable) {
  return {.write = writable, .execute = state.permits(Access::kExecute), .shared = state.shared()};
}

}  // namespace

Result<> AddressSpace::fault(u64 address, Access access, Use use, u64 stack_limit) {
  u64 page = address >> kPageShift;
  if (page >= kUserPages.end) return Error(ENOENT);

  // A thread keeps off its neighbours' pages, unless they are code.
  bool look_around = !threaded() || access == Access::kExecute;
  if (threaded()) {
    Result<> verdict;
    auto refuses = [&](PageState state) { return !(verdict = check(state, access)); };
    if (pages_.has_settled(page, refuses)) return verdict;
  }

  LockedRange locked(*this, aligned_around(page, look_around ? kBlockPages : 1));
  auto [state, slot] = locked.get_run(page);
  if (state.kind == PageState::Kind::kStack && !state.frame &&
      image.stack_end - 1 - page >= stack_limit >> kPageShift) {
    return Error(ENOENT);
  }
  TRY(check(state, access));
  if (suits_chunks(state, slot) && TRY(locked.fault_in_chunk(page, state, access, use))) return {};

  // A page that was in memory, ready for this access, probably has neighbours that are too.
  bool was_ready = access == Access::kWrite ? state.frame && may_write_in_place(state)
                                            : state.frame || state.view;
  TRY(locked.fault_in(page, state, access, use));
  if (look_around && was_ready) {
    static_cast<void>(locked.map_neighbours(aligned_around(page, kNeighbourhoodPages)));
  }
  return {};
}

Result<> AddressSpace::populate(Range range, Access access) {
  for (u64 page = range.first; page < range.end;) {
    Range block = range & aligned_around(page, kBlockPages);
    LockedRange locked(*this, threaded() ? block : aligned_around(page, kBlockPages));
    for (; page < block.end; page++) {
      auto [state, slot] = locked.get_run(page);
      TRY(check(state, access));
      if (suits_chunks(state, slot) &&
          TRY(locked.fault_in_chunk(page, state, access, Use::kProgram))) {
        page = block.end - 1;
      } else {
        TRY(locked.fault_in(page, state, access, Use::kProgram));
      }
    }
  }
  return {};
}

Result<> LockedRange::fault_in(u64 page, PageState state, Access access, Use use) {
  Resolved resolved = TRY(resolve(page, state, access == Access::kWrite, use));
  if (space_.threaded() && !state.users().contains(this_core())) {
    state.add_user(this_core());
    TRY(entry(page, use)).set(state);
  }
  TRY(entries_for({page, page + 1}, access, use))
      ->grant(*resolved.page, rights_of(state, resolved.writable));
  return {};
}

Result<bool> LockedRange::fault_in_chunk(u64 page, PageState state, Access access, Use use) {
  bool write = access == Access::kWrite;
  if (write && state.is_chunk && !state.is_exclusive()) return false;
  Range block = aligned_around(page, kChunkPages);
  TRY(carve(block, use));

  if (write && !state.is_chunk) {
    Page* chunk = allocate_chunk();
    if (!chunk) return false;
    zero_bytes(chunk->data(), kChunkPages * kPageSize);
    withdraw(block, {.users = state.users()});
    state.frame = chunk->frame();
    state.is_chunk = true;
    state.user_bits = 0;
    usage.resident += kChunkPages;
  }
  if (space_.threaded()) state.add_user(this_core());
  fill(block, state);

  std::span<PageTable::Entry, kChunkPages> entries(TRY(entries_for(block, access, use)),
                                                   kChunkPages);
  if (state.is_chunk) {
    PageTable::Entry::grant_all(entries, *state.private_page(0), 1,
                                rights_of(state, may_write_in_place(state)));
  } else {
    PageTable::Entry::grant_all(entries, *zero_page, 0, rights_of(state, false));
  }
  return true;
}

Result<PageTable::Entry*> LockedRange::entries_for(Range range, Access access, Use use) {
  return space_.seat().table.entries_for(range, access == Access::kWrite, use, usage.overhead);
}

Result<LockedRange::Resolved> LockedRange::resolve(u64 page, PageState& state, bool write,
                                                   Use use) {
  if (state.is_chunk && write && !state.is_exclusive()) state = TRY(entry(page, use)).get();

  Page* original = nullptr;
  if (state.frame) {
    original = state.private_page(page);
    bool writable = may_write_in_place(state);
    if (writable || !write) return Resolved{original, writable};
  } else if (state.view) {
    original = TRY(state.view->page_for_fault(page, write && state.shared()));
    if (state.shared() || !write) return Resolved{original, write};
  } else if (!write) {
    return Resolved{zero_page, false};
  }
  return Resolved{TRY(make_private(page, state, original, use)), true};
}

// `original` is null for zeros.
Result<Page*> LockedRange::make_private(u64 page, PageState& state, const Page* original, Use use) {
  Entry slot = TRY(entry(page, use));
  Page* copy = TRY(or_no_memory(original ? allocate_page(use) : allocate_zeroed_page(use)));
  if (original) copy_page(copy->data(), original->data());

  withdraw({page, page + 1}, {.users = state.users()});
  if (state.frame) drop_frame(state);
  usage.resident++;
  state.frame = copy->frame();
  state.user_bits = space_.threaded() ? Users::only(this_core()).bits() : 0;
  slot.set(state);
  return copy;
}

Result<> LockedRange::map_neighbours(Range window) {
  bool threaded = space_.threaded();
  auto wanted = [&](const PageState& state) {
    return check(state, threaded ? Access::kExecute : Access::kRead) && (state.frame || state.view);
  };
  if (threaded) {
    TRY(carve(window));
    update(window, [&](Range, PageState state) {
      if (wanted(state)) state.add_user(this_core());
      return state;
    });
  }

  PageTable::Entry* entries = TRY(entries_for(window, Access::kRead, Use::kProgram));
  for_each(window, [&](Range run, PageState state) {
    if (!wanted(state)) return;
    PageTable::Entry* entry = entries + (run.first - window.first);
    if (state.frame) {
      return entry->grant(*state.private_page(run.first),
                          rights_of(state, may_write_in_place(state)));
    }
    auto rights = rights_of(state, false);
    for (u64 page = run.first; page < run.end; page++, entry++) {
      if (entry->present()) continue;
      if (Page* resident = state.view->resident_page(page)) entry->grant(*resident, rights);
    }
  });
  return {};
}

// Calls copy(u8* bytes, size_t done, size_t size) for each page's part.
Result<> AddressSpace::access_bytes(u64 address, size_t size, Access access, auto copy) {
  if (size > USER_LIMIT || address > USER_LIMIT - size) return Error(EFAULT);
  Ref<AddressSpace> pinned = TRY(pin());
  for (size_t done = 0; done < size;) {
    u64 page = (address + done) >> kPageShift, offset = (address + done) % kPageSize;
    LockedRange locked(*this, {page, page + 1});
    PageState state = locked.get(page);
    if (!check(state, access)) return Error(EFAULT);
    Page* found = TRY(locked.resolve(page, state, access == Access::kWrite, Use::kProgram)).page;

    size_t part = std::min(size - done, kPageSize - offset);
    copy(found->data() + offset, done, part);
    done += part;
  }
  return {};
}

Result<> AddressSpace::read(u64 address, std::span<u8> to) {
  return access_bytes(address, to.size(), Access::kRead, [&](u8* bytes, size_t done, size_t size) {
    copy_bytes(&to[done], bytes, size);
  });
}

Result<> AddressSpace::write(u64 address, std::span<const u8> from) {
  return access_bytes(
      address, from.size(), Access::kWrite,
      [&](u8* bytes, size_t done, size_t size) { copy_bytes(bytes, &from[done], size); });
}
