#include "vm/space/locked_range.hh"

using Kind = PageState::Kind;

// A step ends on a boundary of page tables, so that unmapping frees them.
[[gnu::noinline]] Range LockedRange::measure_step(Range range, SmallCoreSet also,
                                                  unsigned half_steps) const {
  const i64 slots = paced(480) * half_steps, tables = paced(16) * half_steps;
  auto up_to = [&range](u64 end) { range.end = std::min(range.end, round_up(end, kShortPages)); };
  up_to(end_of_step(range, slots));

  SmallCoreSet cores = survey_cores(range).cores;
  cores.add(also);
  i64 sharing = 0;
  for_each_table(cores, [&](PageTable& table) { sharing += table.exists(); });
  for_each_table(cores, [&](PageTable& table) {
    Range pages = range & kUserPages;
    if (pages.empty() || !table.exists()) return;
    u64 end = table.end_of_step(pages, std::max<i64>(tables / std::max<i64>(sharing, 1), 1));
    if (end < pages.end) up_to(end);
  });
  return range;
}

[[gnu::flatten]] LockedRange::Survey LockedRange::survey(Range range) const {
  Survey found;
  for_each_series(range, [&](Range, PageState state) {
    found.occupied = true;
    found.cores.add(state.cores());
    if (state.kind() == Kind::kUnmapping) [[unlikely]] {
      found.unflushed |=
          (epoch::now() - state.flags()) % (1 << PageState::kFlagBits) < epoch::kGrace;
    }
  });
  return found;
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
  Survey found = get(range.first).mapped() ? survey_cores(range) : survey(range);
  if (!found.occupied) return {};
  TRY(cut(range));

  withdraw(range, found);
  release(range);
  fill(range, PageState());
  return {};
}

Result<> LockedRange::protect(Range range, u8 protection) {
  TRY(get(range.first).may_have(protection));
  TRY(cut(range));
  struct {
    Result<> outcome;
    u8 differences = 0;
    SmallCoreSet cores;
    i64 private_pages = 0;  // whose right to write changes
  } seen;
  update(range, [&seen, protection](Range run, PageState state) {
    if (!seen.outcome) return state;
    if (Result<> refused = state.may_have(protection); !refused) {
      seen.outcome = refused;
      return state;
    }
    seen.differences |= state.protection() ^ protection;
    if ((state.protection() ^ protection) & PROT_WRITE && !state.shared())
      seen.private_pages += run.size();
    seen.cores.add(state.cores());
    state.set_protection(protection);
    return state;
  });

  counts.data += protection & PROT_WRITE ? seen.private_pages : -seen.private_pages;

  // After a failure, withdrawing is right for the pages that did not change too.
  u8 lost = seen.differences & ~protection;
  if (!seen.outcome || lost & ~PROT_WRITE || (lost && protection == PROT_NONE)) {
    withdraw(range, {.cores = seen.cores});
  } else if (lost) {
    edit_tables(seen.cores,
                [&](PageTable& table, PageList&) { return table.suspend_writing(range); });
  } else if (seen.differences & PROT_WRITE) {
    space_.core_state().table.resume_writing(range);
  }
  return seen.outcome;
}

Result<> LockedRange::move_states(Range from, u64 destination, PageState left) {
  Range to = {destination, destination + from.size()};
  if (get(from.first).kind() == Kind::kStack) [[unlikely]]
    space_.note_stack(to);
  forget_uniformity(from);
  forget_uniformity(to);
  withdraw(from, survey_cores(from));
  return move(from, destination - from.first, left);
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
    FileMapping::Shape shape = {mapping.source, range.first - mapping.first_index,
                                mapping.shared, mapping.max_protection,
                                mapping.path,   mapping.policy};
    WeakSpace* weak = TRY(space_.weak_self());
    state.file = TRY(or_no_memory(new FileMapping(*weak, range, shape)));
    if (range.size() > 1) state.file->ref(range.size() - 1);
  } else {
    state.file = {mapping.policy, 0};
  }
  return state;
}

// Drops what the states refer to. The caller is about to overwrite them.
void LockedRange::release(Range range) {
  auto release_common = [this, range](Range run, PageState state) {
    if (state.mapped()) count_mapped(state, -run.size());
    if (!state.file) return;
    // Other threads may be about to unmap its other parts.
    if (space_.threaded() && !range.covers(state.file->pages)) state.file->make_scalable();
    state.file->unref(run.size());
  };
  for_each_series(range, release_common, [this](PageState state) { drop_frame(state); });
}

[[gnu::flatten]] void LockedRange::forget_private_pages(Range range, const FileMapping* only) {
  for_each_entry(range, [this, only](auto entry) {
    PageState state = entry.get();
    if (!state.mapped() || (only && !(state.file && &*state.file == only))) return;
    if (state.frame()) {
      drop_frame(state);
    } else if (!state.file || !state.cores().bits()) {
      return;
    }
    state.forget_frame();
    state.set_cores({});
    entry.set(state);
  });
}

void LockedRange::withdraw(Range range, Survey found) {
  edit_tables(found.cores, [&](PageTable& table, PageList& unlinked) {
    tlb::Pages taken = table.clear(range, unlinked, counts.file);
    if (taken && range.size() >= kChunkPages && !space_.threaded()) table.note_cleared(range);
    return found.unflushed ? tlb::Pages::between(range.first, range.end) : taken;
  });
}

size_t LockedRange::sweep(Range range) {
  size_t nodes = collapse(range);
  edit_tables(SmallCoreSet::all(),
              [&](PageTable& table, PageList& unlinked) { return table.prune(range, unlinked); });
  return nodes;
}
