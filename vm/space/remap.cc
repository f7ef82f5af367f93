// Growing, shrinking and moving mappings.
//
// Each is first tried under one hold of the lock. If that would take too long, the attempt changes
// nothing, and the call goes in steps instead.
#include "vm/space/steps.hh"

namespace {

// Separate calls may have mapped neighbouring parts of one file.
[[gnu::noinline]] bool has_same_shape(PageState one, PageState other) {
  return one.mapped() && one.mapping_at(0) == other.mapping_at(0);
}

// What is mapped at `first`, if all of `checked` continues it. Linux would call that one area.
// EAGAIN if that takes another step to find out.
[[gnu::flatten]] Result<Mapping> try_single_mapping(LockedRange& locked, u64 first, Range checked) {
  constexpr i64 kNodes = paced(64);
  PageState start = locked.get(first);
  if (!start.mapped()) return Error(EFAULT);
  Mapping mapping = start.mapping_at(first);
  if (checked.empty()) return mapping.shared ? Result(mapping) : Error(EINVAL);
  auto is_alike = [start](PageState state) {
    return state.is_mapped_like(start) || has_same_shape(state, start);
  };
  std::optional<bool> is_uniform = locked.is_uniform(checked, is_alike, kNodes);
  return !is_uniform ? Error(EAGAIN) : *is_uniform ? Result(mapping) : Error(EFAULT);
}

// As much of the range's start as one step can move. Unless whole slots change places, each private
// page is moved by itself.
Range first_step_of_move(const LockedRange& locked, Range from, u64 destination) {
  if (from.size() <= kShortPages) return from;
  from = locked.first_step(from);
  if ((destination - from.first) % kChunkPages == 0 && !locked.get(from.first).file) return from;
  u64 pages = 0, end = from.end;
  locked.for_each(from, [&](Range run, PageState state) {
    if (state.frame() && (pages += run.size()) > kShortPages) end = std::min(end, run.first);
  });
  return {from.first, end};
}

// Makes the private pages of `from` appear at `destination` too, without counting them twice.
Result<> alias_private_pages(LockedRange& locked, Range from, u64 destination) {
  Result<> outcome;
  locked.for_each(from, [&](Range run, PageState old) {
    if (!old.frame() || !outcome) return;
    Result<PageState> state = locked.isolate(run.first - from.first + destination);
    if (!state) {
      outcome = Error(ENOMEM);
      return;
    }
    state->set_frame(old.frame(), false);
    locked.set_isolated(*state);
  });
  return outcome;
}

void disown_private_pages(LockedRange& locked, Range range) {
  locked.for_each_entry(range, [](auto entry) {
    PageState state = entry.get();
    state.forget_frame();
    entry.set(state);
  });
}

// Hands the private pages of `from` to a new mapping of the same kind, or else changes nothing.
Result<> move_private_pages(LockedRange& locked, Range from, u64 destination) {
  PageState fresh = locked.get(destination);
  // Anonymous states say nothing of their place, so they can simply move.
  if (!fresh.file) return locked.move_states(from, destination, fresh);

  locked.withdraw(from, locked.survey_cores(from));
  locked.for_each(from, [fresh](Range, PageState state) {
    if (state.frame()) fresh.file->succeed(*state.file);
  });
  Result<> aliased = alias_private_pages(locked, from, destination);
  disown_private_pages(locked, aliased ? from : Range{destination, destination + from.size()});
  return aliased;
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

Result<Mapping> AddressSpace::single_mapping(Range range) {
  for (;; yield_point()) {
    LockedRange locked(*this, {range.first, std::max(range.end, range.first + 1)},
                       LockedRange::Unchanging());
    Result<Mapping> mapping = try_single_mapping(locked, range.first, range);
    if (mapping.error() != EAGAIN) return mapping;
  }
}

// EEXIST if there is no room.
[[gnu::flatten]] Result<> AddressSpace::grow_in_place(Range old, u64 pages) {
  Range added = {old.end, old.first + pages};
  for (Result<Mapping> mapping = Mapping();; yield_point()) {
    {
      LockedRange locked(*this, Range{old.first, added.end} & pages_.keys());
      if ((mapping = try_single_mapping(locked, old.first, old)).error() == EAGAIN) continue;
      TRY(mapping);
      if (added.end > kUserPages.end) return Error(EEXIST);
      if (locked.is_one_step(added))
        return locked.map(added, mapping->after(old.size()), IfMapped::kFail);
    }
    return map_in_steps(added, mapping->after(old.size()), IfMapped::kFail);
  }
}

Result<> AddressSpace::move(const Remapping& request, u64 destination, IfMapped if_mapped) {
  Result<> moved = move_at_once(request, destination, if_mapped);
  TRY(moved.error() == EAGAIN ? move_in_steps(request, destination, if_mapped) : moved);
  sweep_if_due(destination);
  return {};
}

// EAGAIN if it is too much for one step. A core locks one range at a time, so this locks all that
// lies between the two.
[[gnu::flatten]] Result<> AddressSpace::move_at_once(const Remapping& request, u64 destination,
                                                     IfMapped if_mapped) {
  Range old = request.old, target = {destination, destination + request.pages};
  Range moved = old & Range{old.first, old.first + request.pages};
  LockedRange locked(*this, target.hull({old.first, std::max(old.first + 1, old.end)}));
  Mapping mapping = TRY(try_single_mapping(locked, old.first, moved));
  if (first_step_of_move(locked, old, destination).end < old.end || !locked.is_one_step(target))
    return Error(EAGAIN);
  TRY(locked.make_radix());
  TRY(locked.carve(old));
  if (!mapping.source && !request.keep_old && old.size() == target.size()) {
    if (locked.survey(target).occupied)
      TRY(if_mapped == IfMapped::kFail ? Error(EEXIST) : locked.unmap(target));
    return locked.move_states(old, destination, PageState());
  }
  TRY(locked.carve(moved));
  TRY(locked.map(target, mapping, if_mapped));
  if (old.empty()) return {};

  // Both ranges are carved, so unmapping either cannot fail.
  Result<> outcome = move_private_pages(locked, moved, destination);
  if (!outcome || !request.keep_old) TRY(locked.unmap(outcome ? old : target));
  return outcome;
}

// Once some pages have moved there is no going back, so it waits for memory. Each step frees about
// as much as it takes.
[[gnu::noinline]] Result<> AddressSpace::move_in_steps(const Remapping& request, u64 destination,
                                                       IfMapped if_mapped) {
  Range old = request.old, target = {destination, destination + request.pages};
  Range left = old & Range{old.first, old.first + request.pages};
  Mapping mapping = TRY(single_mapping(left));
  LongCall call;
  call.begin(*this);
  TRY(map_in_steps(target, mapping, if_mapped));

  for (; !left.empty(); yield_point()) {
    Result<u64> end = move_step(left, destination + (left.first - old.first), request.keep_old);
    if (end) {
      left.first = *end;
    } else if (left.first == old.first) {
      static_cast<void>(unmap(target));
      return Error(end.error());
    } else if (end.error() != ENOMEM || interrupted(current_thread(), Interrupt::kFatalSignal)) {
      return Error(end.error());
    } else {
      reclaim_memory();
    }
  }
  return request.keep_old ? Result<>() : unmap({left.end, old.end});
}

// Returns where it stopped. Another thread may have changed either range since the last step.
Result<u64> AddressSpace::move_step(Range from, u64 destination, bool keep_old) {
  LockedRange locked(*this, from.hull({destination, destination + from.size()}));
  from = first_step_of_move(locked, from, destination);
  Range to = locked.first_step({destination, destination + from.size()});
  from.end = from.first + to.size();

  Result<Mapping> mapping = try_single_mapping(locked, from.first, from);
  if (mapping.error() == EAGAIN) return from.first;
  TRY(locked.make_radix());
  TRY(locked.carve(from));
  TRY(locked.map(to, TRY(mapping), IfMapped::kReplace));
  TRY(move_private_pages(locked, from, destination));
  if (!keep_old) TRY(locked.unmap(from));
  return from.end;
}
