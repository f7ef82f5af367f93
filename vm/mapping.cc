// Mapping, unmapping and changing given ranges.
//
// Calls that would leave a page as it is commute, so for a single page they look before they lock.
#include "vm/locked_range.hh"

Result<> AddressSpace::map_at(Range range, const Mapping& mapping, IfMapped if_mapped) {
  if (range.empty() || !kUserPages.covers(range)) return Error(ENOMEM);
  auto is_so_already = [&](PageState state) {
    return state.mapped() && !state.frame && state.mapping_at(range.first) == mapping;
  };
  if (if_mapped == IfMapped::kReplace && is_single_page_that(range, is_so_already)) return {};

  TRY(LockedRange(*this, range).map(range, mapping, if_mapped));
  sweep_if_due(range.first);
  return {};
}

Result<> AddressSpace::unmap(Range range) {
  auto is_absent = [](PageState state) { return state.kind == PageState::Kind::kUnmapped; };
  if (range.empty() || is_single_page_that(range, is_absent)) return {};

  TRY(LockedRange(*this, range).unmap(range));
  reuse_addresses(range);
  return {};
}

Result<> AddressSpace::protect(Range range, u8 protection) {
  auto refusal = [&](PageState state) -> Result<> {
    if (!state.mapped()) return Error(ENOMEM);
    if (protection & PROT_WRITE && state.view && !state.view->shape.may_write) return Error(EACCES);
    return {};
  };
  Result<> outcome;
  auto stays_as_it_is = [&](PageState state) {
    return !(outcome = refusal(state)) || state.protection == protection;
  };
  if (range.empty() || is_single_page_that(range, stays_as_it_is)) return outcome;

  LockedRange locked(*this, range);
  Range changed = {range.first, range.first};
  Users users;
  u8 lost = 0;
  outcome = {};
  locked.for_each(range, [&](Range run, PageState state) {
    if (run.first != changed.end || !(outcome = refusal(state))) return;
    changed.end = run.end;
    lost |= state.protection & ~protection;
    users.add(state.users());
  });
  if (outcome && changed.end != range.end) outcome = Error(ENOMEM);
  if (changed.empty()) return outcome;

  TRY(locked.carve(changed));
  bool withdraws = lost & ~PROT_WRITE || (lost && protection == PROT_NONE);
  if (withdraws) {
    locked.withdraw(changed, {.users = users});
  } else if (lost) {
    locked.write_protect(changed, users);
  }
  locked.update(changed, [&](Range, PageState state) {
    state.protection = protection;
    if (withdraws) state.user_bits = 0;
    return state;
  });
  return outcome;
}

Result<> AddressSpace::set_flag(Range range, u8 flag, bool value) {
  if (range.empty()) return {};
  LockedRange locked(*this, range);
  TRY(locked.carve(range));
  locked.update(range, [&](Range, PageState state) {
    if (state.mapped()) state.flags = value ? state.flags | flag : state.flags & ~flag;
    return state;
  });
  return locked.fully_mapped(range) ? Result<>() : Error(ENOMEM);
}

Result<> AddressSpace::discard(Range range) {
  if (range.empty()) return {};
  LockedRange locked(*this, range);
  if (locked.get(range.first).is_chunk || locked.get(range.end - 1).is_chunk) {
    TRY(locked.carve(range, Use::kUrgent));
  }
  locked.withdraw(range, locked.survey(range));
  locked.forget_private_pages(range);
  return locked.fully_mapped(range) ? Result<>() : Error(ENOMEM);
}

u64 AddressSpace::set_break(u64 address) {
  auto heap = heap_.lock();
  if (address < heap->start || address > USER_LIMIT) return heap->end;
  u64 old_end = pages_for(heap->end), new_end = pages_for(address);
  Result<> moved = new_end > old_end
                       ? map_at({old_end, new_end}, {PROT_READ | PROT_WRITE}, IfMapped::kFail)
                       : unmap({new_end, old_end});
  if (moved) heap->end = address;
  return heap->end;
}
