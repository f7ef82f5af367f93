// Mapping, unmapping and changing given ranges.
//
// Calls that would leave a range as it is commute, so they look before they lock.
#include "vm/space/locked_range.hh"

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::map_at(Range range, const Mapping& mapping,
                                                              IfMapped if_mapped) {
  if (range.empty() || !kUserPages.covers(range)) return Error(ENOMEM);
  auto is_so_already = [&](Range, PageState state) {
    return !state.frame() && state.is_part_of(mapping, range.first);
  };
  if (if_mapped == IfMapped::kReplace && has_settled(range, is_so_already)) return {};

  TRY(LockedRange(*this, range).map(range, mapping, if_mapped));
  sweep_if_due(range.first);
  return {};
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::unmap(Range range) {
  auto is_absent = [](Range, PageState state) {
    return state.kind() == PageState::Kind::kUnmapped;
  };
  if (range.empty() || has_settled(range, is_absent)) return {};

  TRY(LockedRange(*this, range).unmap(range));
  reuse_addresses(range);
  return {};
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::protect(Range range, u8 protection) {
  auto refusal = [protection](PageState state) -> Result<> {
    if (!state.mapped()) return Error(ENOMEM);
    if (state.view && protection & ~state.view->shape.max_protection) return Error(EACCES);
    return {};
  };
  Result<> outcome;
  auto stays_as_it_is = [&](Range, PageState state) {
    return !(outcome = refusal(state)) || state.protection() == protection;
  };
  auto is_refused = [&](PageState state) { return !refusal(state); };
  if (range.empty() || has_settled(range, stays_as_it_is, is_refused)) return outcome;

  LockedRange locked(*this, range);
  TRY(refusal(locked.get(range.first)));
  TRY(locked.cut(range));
  struct {
    Result<> outcome;
    u8 differences = 0;
    SmallCoreSet users;
    i64 private_pages = 0;  // whose right to write changes
  } seen;
  locked.update(range, [&seen, refusal, protection](Range run, PageState state) {
    if (!seen.outcome) return state;
    if (Result<> refused = refusal(state); !refused) {
      seen.outcome = refused;
      return state;
    }
    seen.differences |= state.protection() ^ protection;
    if ((state.protection() ^ protection) & PROT_WRITE && !state.shared())
      seen.private_pages += run.size();
    seen.users.add(state.users());
    state.set_protection(protection);
    return state;
  });

  locked.usage.data += protection & PROT_WRITE ? seen.private_pages : -seen.private_pages;

  // After a failure, withdrawing is right for the pages that did not change too.
  u8 lost = seen.differences & ~protection;
  if (!seen.outcome || lost & ~PROT_WRITE || (lost && protection == PROT_NONE)) {
    locked.withdraw(range, {.users = seen.users});
  } else if (lost) {
    locked.edit_tables(range, seen.users,
                       [&](PageTable& table, PageList&) { return table.suspend_writing(range); });
  } else if (seen.differences & PROT_WRITE) {
    core_state().table.resume_writing(range);
  }
  return seen.outcome;
}

Result<> AddressSpace::set_flag(Range range, u8 flag, bool value) {
  if (range.empty()) return {};
  LockedRange locked(*this, range);
  TRY(locked.cut(range));
  locked.update(range, [&](Range run, PageState state) {
    if (!state.mapped()) return state;
    locked.count_mapped(state, -run.size());
    state.set_flags(value ? state.flags() | flag : state.flags() & ~flag);
    locked.count_mapped(state, run.size());
    return state;
  });
  return locked.fully_mapped(range) ? Result<>() : Error(ENOMEM);
}

[[gnu::noinline, gnu::flatten]] Result<> AddressSpace::discard(Range range, u8 refused_flags,
                                                               bool refuse_sources) {
  if (range.empty()) return {};
  LockedRange locked(*this, range);
  SmallCoreSet users;
  u64 mapped = 0;
  bool refused = false, cuts_chunk = false;
  locked.for_each(range, [&](Range run, PageState state) {
    if (!state.mapped()) return;
    mapped += run.size();
    users.add(state.users());
    refused |= state.flags() & refused_flags || (refuse_sources && state.view);
    cuts_chunk |= state.is_chunk() && run.size() < kChunkPages;
  });
  if (refused) return Error(EINVAL);
  if (cuts_chunk) TRY(locked.carve(range, Use::kUrgent));
  locked.withdraw(range, {.users = users});
  locked.forget_private_pages(range);
  return mapped == range.size() ? Result<>() : Error(ENOMEM);
}

// As on Linux, the heap stays a page away from the next mapping.
Result<> AddressSpace::set_break(u64 address, const Mapping& mapping) {
  auto heap = heap_.lock();
  if (address < heap->start || address > USER_LIMIT) return Error(EINVAL);
  u64 old_end = pages_for(heap->end), new_end = pages_for(address);
  if (new_end > old_end) {
    if (pages_.peek(new_end).mapped()) return Error(EEXIST);
    TRY(map_at({old_end, new_end}, mapping, IfMapped::kFail));
  } else {
    TRY(unmap({new_end, old_end}));
  }
  heap->end = address;
  return {};
}
