// Growing, shrinking and moving mappings.
#include "vm/space/locked_range.hh"

namespace {

// Separate calls may have mapped neighbouring parts of one file.
[[gnu::noinline]] bool has_same_shape(PageState one, PageState other) {
  return one.mapped() && one.mapping_at(0) == other.mapping_at(0);
}

// What is mapped at `first`, if all of `checked` continues it. Linux would call that one area.
[[gnu::flatten]] Result<Mapping> single_mapping(LockedRange& locked, u64 first, Range checked) {
  PageState start = locked.get(first);
  if (!start.mapped()) return Error(EFAULT);
  Mapping mapping = start.mapping_at(first);
  if (checked.empty()) return mapping.shared ? Result(mapping) : Error(EINVAL);
  auto is_alike = [start](PageState state) {
    return state.is_mapped_like(start) || has_same_shape(state, start);
  };
  return locked.is_uniform(checked, is_alike) ? Result(mapping) : Error(EFAULT);
}

// Makes the private pages of `from` appear at `destination` too, without counting them twice.
Result<> alias_private_pages(LockedRange& locked, Range from, u64 destination) {
  Result<> outcome;
  locked.for_each(from, [&](Range run, PageState old) {
    if (!old.frame() || !outcome) return;
    Result<LockedRange::Entry> entry = locked.entry(run.first - from.first + destination);
    if (!entry) {
      outcome = Error(ENOMEM);
      return;
    }
    PageState state = entry->get();
    state.set_frame(old.frame(), false);
    entry->set(state);
  });
  return outcome;
}

void disown_private_pages(LockedRange& locked, Range range) {
  locked.for_each_entry(range, [](LockedRange::Entry entry) {
    PageState state = entry.get();
    state.forget_frame();
    entry.set(state);
  });
}

// Hands the private pages of `from` to a new mapping of the same kind, or else changes nothing.
Result<> move_private_pages(LockedRange& locked, Range from, u64 destination) {
  locked.withdraw(from, locked.survey_users(from));
  Range to = {destination, destination + from.size()};
  if (locked.get(from.first).view) {
    Result<> aliased = alias_private_pages(locked, from, destination);
    disown_private_pages(locked, aliased ? from : to);
    return aliased;
  }

  // Anonymous states say nothing of their place, so they can simply change places.
  Result<> divided;
  if ((destination - from.first) % kChunkPages) {
    locked.for_each(from, [&](Range run, PageState state) {
      if (state.is_chunk() && !locked.entry(run.first)) divided = Error(ENOMEM);
    });
  }
  TRY(divided);
  TRY(locked.carve(to));
  return locked.exchange(from, destination - from.first);
}

}  // namespace

Result<u64> AddressSpace::remap(const Remapping& request) {
  Range old = request.old;
  if (request.destination) {
    TRY(move(request, *request.destination, IfMapped::kReplace));
    return *request.destination;
  }
  if (!request.keep_old) {
    Result<> resized = request.pages <= old.size() ? unmap({old.first + request.pages, old.end})
                                                   : grow_in_place(old, request.pages);
    if (resized) return old.first;
    if (resized.error() != EEXIST) return Error(resized.error());
  }
  return request.may_move ? move_anywhere(request) : Error(ENOMEM);
}

// EEXIST if there is no room.
[[gnu::flatten]] Result<> AddressSpace::grow_in_place(Range old, u64 pages) {
  Range added = {old.end, old.first + pages};
  LockedRange locked(*this, Range{old.first, added.end} & pages_.keys());
  Mapping mapping = TRY(single_mapping(locked, old.first, old));
  if (added.end > kUserPages.end) return Error(EEXIST);
  if (mapping.source) mapping.first_index += old.size();
  return locked.map(added, mapping, IfMapped::kFail);
}

// A core locks one range at a time, so this locks all that lies between the two.
[[gnu::flatten]] Result<> AddressSpace::move(const Remapping& request, u64 destination,
                                             IfMapped if_mapped) {
  Range old = request.old, target = {destination, destination + request.pages};
  Range moved = old & Range{old.first, old.first + request.pages};
  {
    Range hull = {std::min(old.first, target.first),
                  std::max({old.first + 1, old.end, target.end})};
    LockedRange locked(*this, hull);
    Mapping mapping = TRY(single_mapping(locked, old.first, moved));
    TRY(locked.carve(old));
    TRY(locked.carve(moved));
    TRY(locked.map(target, mapping, if_mapped));
    if (old.empty()) return {};

    // Both ranges are carved, so unmapping either cannot fail.
    Result<> outcome = move_private_pages(locked, moved, destination);
    if (!outcome || !request.keep_old) TRY(locked.unmap(outcome ? old : target));
    TRY(outcome);
  }
  sweep_if_due(destination);
  return {};
}
