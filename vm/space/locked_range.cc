#include "vm/space/locked_range.hh"

using Kind = PageState::Kind;

[[gnu::flatten]] LockedRange::Survey LockedRange::survey(Range range) const {
  Survey found;
  for_each(range, [&](Range, PageState state) {
    found.occupied = true;
    found.users.add(state.users());
    if (state.kind() == Kind::kUnmapping) [[unlikely]] {
      found.unflushed |=
          (epoch::now() - state.flags()) % (1 << PageState::kFlagBits) < epoch::kGrace;
    }
  });
  return found;
}

bool LockedRange::fully_mapped(Range range) const {
  u64 pages = 0;
  for_each(range, [&](Range run, PageState state) { pages += state.mapped() ? run.size() : 0; });
  return pages == range.size();
}

Result<> LockedRange::map(Range range, const Mapping& mapping, AddressSpace::IfMapped if_mapped) {
  Survey found = survey(range);
  if (found.occupied && if_mapped == AddressSpace::IfMapped::kFail) return Error(EEXIST);
  TRY(cut(range));
  PageState state = TRY(state_for(range, mapping));

  if (found.occupied) {
    withdraw(range, found);
    release(range);
  }
  fill(range, state);
  count_mapped(state, range.size());
  return {};
}

Result<> LockedRange::unmap(Range range) {
  Survey found = get(range.first).mapped() ? survey_users(range) : survey(range);
  if (!found.occupied) return {};
  TRY(cut(range));

  withdraw(range, found);
  release(range);
  fill(range, PageState());
  return {};
}

Result<PageState> LockedRange::state_for(Range range, const Mapping& mapping) {
  PageState state;
  state.set_protection(mapping.protection);
  state.set_kind(mapping.is_stack ? Kind::kStack : Kind::kMapped);
  if (mapping.is_stack) [[unlikely]]
    space_.note_stack(range);
  state.set_flags(mapping.flags);
  state.set_large(range.size() >= kLargePages && !mapping.source && !mapping.is_stack);
  if (mapping.source) {
    FileMapping::Shape shape = {mapping.source, range.first - mapping.first_index, mapping.shared,
                                mapping.max_protection, mapping.path};
    WeakSpace* anchor = TRY(space_.anchor());
    state.view = TRY(or_no_memory(new FileMapping(*anchor, range, shape)));
    if (range.size() > 1) state.view->ref(range.size() - 1);
  }
  return state;
}

// Drops what the states refer to. The caller is about to overwrite them.
void LockedRange::release(Range range) {
  for_each(range, [this, range](Range run, PageState state) {
    if (state.mapped()) count_mapped(state, -run.size());
    if (state.frame()) drop_frame(state);
    if (state.view) {
      // Other threads may be about to unmap its other parts.
      if (space_.threaded() && !range.covers(state.view->pages)) state.view->make_scalable();
      state.view->unref(run.size());
    }
  });
}

[[gnu::flatten]] void LockedRange::forget_private_pages(Range range, const FileMapping* only) {
  for_each_entry(range, [this, only](Entry entry) {
    PageState state = entry.get();
    if (!state.mapped() || (only && state.view != only)) return;
    if (state.frame()) {
      drop_frame(state);
    } else if (!state.view || !state.users().bits()) {
      return;
    }
    state.forget_frame();
    state.set_users({});
    entry.set(state);
  });
}

void LockedRange::withdraw(Range range, Survey found) {
  edit_tables(range, found.users, [&](PageTable& table, PageList& unlinked) {
    return table.clear(range, unlinked, usage.file) || found.unflushed;
  });
}

size_t LockedRange::sweep(Range range) {
  size_t nodes = collapse(range);
  edit_tables(range, SmallCoreSet::all(),
              [&](PageTable& table, PageList& unlinked) { return table.prune(range, unlinked); });
  return nodes;
}

void LockedRange::flush_locally(Range range) {
  constexpr u64 kMostSingleFlushes = 16;
  if (range.size() > kMostSingleFlushes) return paging::flush_tlb();
  for (u64 page = range.first; page < range.end; page++) paging::flush_page(page << kPageShift);
}
