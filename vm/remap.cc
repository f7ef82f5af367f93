// Growing, shrinking and moving mappings.
#include "vm/locked_range.hh"

namespace {

// Below the pages that it has used, the stack does not exist yet.
bool exists(const PageState& state) {
  return state.kind == PageState::Kind::kMapped || (state.mapped() && state.frame);
}

// What is mapped at `first`, if all of `checked` continues it. Linux would call that one area.
Result<Mapping> single_mapping(const LockedRange& locked, u64 first, Range checked) {
  PageState start = locked.get(first);
  if (!exists(start)) return Error(EFAULT);
  Mapping mapping = start.mapping_at(first);
  if (checked.empty()) return mapping.shared ? Result(mapping) : Error(EINVAL);

  u64 pages = 0;
  locked.for_each(checked, [&](Range run, PageState state) {
    if (state.mapped() && state.mapping_at(first) == mapping) pages += run.size();
  });
  if (pages != checked.size()) return Error(EFAULT);
  return mapping;
}

// Makes the private pages of `from` appear at `destination` too, without counting them twice.
Result<> alias_private_pages(LockedRange& locked, Range from, u64 destination) {
  auto alias = [&](Range run, PageState old) -> Result<> {
    u64 first = run.first - from.first + destination;
    auto with_frame = [&](Range, PageState state) {
      state.frame = old.frame;
      state.is_chunk = old.is_chunk;
      return state;
    };
    if (old.is_chunk) {
      TRY(locked.carve({first, first + kChunkPages}));
      locked.fill({first, first + kChunkPages}, with_frame(run, locked.get(first)));
    } else {
      LockedRange::Entry entry = TRY(locked.entry(first));
      entry.set(with_frame(run, entry.get()));
    }
    return {};
  };

  Result<> outcome;
  if ((destination - from.first) % kChunkPages) {
    locked.for_each(from, [&](Range run, PageState state) {
      if (state.is_chunk && !locked.entry(run.first)) outcome = Error(ENOMEM);  // divides it
    });
  }
  locked.for_each(from, [&](Range run, PageState state) {
    if (state.frame && outcome) outcome = alias(run, state);
  });
  return outcome;
}

void disown_private_pages(LockedRange& locked, Range range) {
  locked.withdraw(range, locked.survey(range));
  locked.for_each_entry(range, [](LockedRange::Entry entry) {
    PageState state = entry.get();
    state.forget_frame();
    entry.set(state);
  });
}

}  // namespace

Result<u64> AddressSpace::remap(const Remapping& request) {
  Range old = request.old;
  if (!exists(pages_.peek(old.first))) return Error(EFAULT);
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

// EEXIST if there is no room. Only the ends of the old range are checked, or growing a buffer a
// little at a time would take quadratic time.
Result<> AddressSpace::grow_in_place(Range old, u64 pages) {
  constexpr u64 kCheckedPages = 64;
  Range added = {old.end, old.first + pages};
  LockedRange locked(*this, Range{old.first, added.end} & pages_.keys());
  Range tail = {old.end - std::min(old.size(), kCheckedPages), old.end};
  Mapping mapping = TRY(single_mapping(locked, old.first, tail));
  if (added.end > kUserPages.end) return Error(EEXIST);
  if (mapping.source) mapping.first_index += old.size();
  return locked.map(added, mapping, IfMapped::kFail);
}

// A core locks one range at a time, so this locks all that lies between the two.
Result<> AddressSpace::move(const Remapping& request, u64 destination, IfMapped if_mapped) {
  Range old = request.old, target = {destination, destination + request.pages};
  Range moved = old & Range{old.first, old.first + request.pages};
  {
    Range hull = {std::min(old.first, target.first),
                  std::max({old.first + 1, old.end, target.end})};
    LockedRange locked(*this, hull);
    Mapping mapping = TRY(single_mapping(locked, old.first, moved));
    mapping.is_stack = false;
    TRY(locked.carve(old));
    TRY(locked.carve(moved));
    TRY(locked.map(target, mapping, if_mapped));
    if (old.empty()) return {};

    // Both ranges are carved, so unmapping either cannot fail.
    Result<> aliased = alias_private_pages(locked, moved, destination);
    disown_private_pages(locked, aliased ? moved : target);
    if (!aliased || !request.keep_old) TRY(locked.unmap(aliased ? old : target));
    TRY(aliased);
  }
  sweep_if_due(destination);
  return {};
}
