// Mapping, unmapping and changing given ranges.
//
// Calls that would leave a range as it is commute, so they look before they lock.
#include "vm/space/steps.hh"

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::map_at(Range range, const Mapping& mapping,
                                                              IfMapped if_mapped) {
  if (range.empty() || !kUserPages.covers(range)) return Error(ENOMEM);
  auto is_so_already = [&](Range, PageState state) {
    return !state.frame() && !state.file.is_watched() && state.is_part_of(mapping, range.first);
  };
  if (if_mapped == IfMapped::kReplace && has_settled(range, is_so_already)) return {};

  bool is_done = false;
  if (LockedRange locked(*this, range); (is_done = locked.is_one_step(range)))
    TRY(locked.map(range, mapping, if_mapped));
  if (!is_done) TRY(map_in_steps(range, mapping, if_mapped));
  sweep_if_due(range.first);
  return {};
}

// A free range is long only for its empty nodes and page tables. Once those have gone it is taken
// all at once, so that two threads cannot each take a part.
[[gnu::noinline]] Result<> AddressSpace::map_in_steps(Range range, const Mapping& mapping,
                                                      IfMapped if_mapped) {
  MappingHold held(mapping);
  if (!held) return Error(EFAULT);  // another thread has unmapped what mremap was given
  if (if_mapped == IfMapped::kReplace) {
    return change_in_steps(range, [&](LockedRange& locked, Range part) {
      return locked.map(part, mapping.after(part.first - range.first), if_mapped);
    });
  }
  for (;; yield_point()) {
    LockedRange locked(*this, range);
    Range part = locked.first_step(range);
    if (part.end == range.end) return locked.map(range, mapping, if_mapped);
    if (locked.survey(part).occupied) return Error(EEXIST);
    locked.withdraw(part, {});
    locked.collapse(part);
  }
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::unmap(Range range) {
  auto is_absent = [](Range, PageState state) {
    return state.kind() == PageState::Kind::kUnmapped;
  };
  if (range.empty() || has_settled(range, is_absent)) return {};

  TRY(change_in_steps(range, [](LockedRange& locked, Range part) { return locked.unmap(part); }));
  reuse_addresses(range);
  return {};
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::protect(Range range, u8 protection) {
  Result<> outcome;
  auto stays_as_it_is = [&](Range, PageState state) {
    return !(outcome = state.may_have(protection)) || state.protection() == protection;
  };
  auto is_refused = [&](PageState state) { return !state.may_have(protection); };
  if (range.empty() || has_settled(range, stays_as_it_is, is_refused)) return outcome;

  return change_in_steps(range, [protection](LockedRange& locked, Range part) {
    return locked.protect(part, protection);
  });
}

Result<> AddressSpace::set_flag(Range range, u8 flag, bool value) {
  if (range.empty()) return {};
  u64 mapped = 0;
  TRY(change_in_steps(range, [&](LockedRange& locked, Range part) -> Result<> {
    TRY(locked.cut(part));
    locked.update(part, [&](Range run, PageState state) {
      if (!state.mapped()) return state;
      mapped += run.size();
      locked.count_mapped(state, -run.size());
      state.set_flags(value ? state.flags() | flag : state.flags() & ~flag);
      locked.count_mapped(state, run.size());
      return state;
    });
    return {};
  }));
  return mapped == range.size() ? Result<>() : Error(ENOMEM);
}

[[gnu::noinline]] Result<> AddressSpace::unwatch(Range range, std::optional<unsigned> watcher) {
  return change_in_steps(range, [watcher](LockedRange& locked, Range part) -> Result<> {
    TRY(locked.cut(part));
    locked.update(part, [watcher](Range, PageState state) {
      if (state.file.is_watched() && (!watcher || state.file.watcher() == watcher))
        state.file = {state.file.policy(), 0};
      return state;
    });
    return {};
  });
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::discard(Range range, u8 refused_flags,
                                                               bool refuse_sources) {
  auto has_nothing = [=](Range, PageState state) {
    return state.mapped() && !state.frame() && !state.file && !(state.flags() & refused_flags);
  };
  if (range.empty() || has_settled(range, has_nothing)) return {};
  u64 mapped = 0;
  TRY(change_in_steps(range, [&](LockedRange& locked, Range part) -> Result<> {
    SmallCoreSet cores;
    bool refused = false, cuts_chunk = false;
    locked.for_each_series(part, [&](Range run, PageState state) {
      if (!state.mapped()) return;
      mapped += run.size();
      cores.add(state.cores());
      refused |= state.flags() & refused_flags || (refuse_sources && state.file);
      cuts_chunk |= state.is_chunk() && (run.first | run.end) % kChunkPages != 0;
    });
    if (refused) return Error(EINVAL);
    if (cuts_chunk) TRY(locked.carve(part, Use::kUrgent));
    locked.withdraw(part, {.cores = cores});
    locked.forget_private_pages(part);
    return {};
  }));
  return mapped == range.size() ? Result<>() : Error(ENOMEM);
}

// As on Linux, the heap stays a page away from the next mapping.
Result<> AddressSpace::set_break(u64 address, const Mapping& mapping) {
  Holding moving(fork_and_break_lock_);
  if (address < heap_start_ || address > USER_LIMIT) return Error(EINVAL);
  u64 old_end = pages_for(current_break()), new_end = pages_for(address);
  if (new_end > old_end) {
    if (pages_.peek(new_end).mapped()) return Error(EEXIST);
    TRY(map_at({old_end, new_end}, mapping, IfMapped::kFail));
  } else {
    TRY(unmap({new_end, old_end}));
  }
  break_.store(address, relaxed);
  return {};
}
