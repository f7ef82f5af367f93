// Long calls, in steps.
//
// A range lock is a spin lock, so its holder has no safe point. A call on a range that holds much
// memory locks it, deals with the first part, unlocks it and yields, until nothing is left. Each
// page goes from its old state to its new one exactly once. Other threads' faults and calls go
// ahead in between, and may find the call half done. A fork never does: it waits for long calls.
//
// The size of a step follows the nodes and page tables that exist, not the size of the range. So a
// call on a huge, empty reservation is one step.
#pragma once

#include "vm/space/locked_range.hh"

// For walks that take no lock.
inline constexpr unsigned kPeeksPerStep = 1024;

// Marks a call that will leave the space half changed at its safe points.
class LongCall : Pinned {
 public:
  ~LongCall() {
    if (count_) [[unlikely]]
      --*count_;
  }
  // Before the lock of the first step is dropped. It may be called again.
  void begin(AddressSpace& space) {
    if (!count_) ++*(count_ = &space.core_state().long_calls);
  }

 private:
  std::atomic<unsigned>* count_ = nullptr;
};

// Calls step(LockedRange&, Range) for each part of the range in turn, until that fails.
Result<> AddressSpace::change_in_steps(Range range, auto step) {
  for (LongCall call;; yield_point()) {
    LockedRange locked(*this, range);
    Range part = locked.first_step(range);
    TRY(step(locked, part));
    if (part.end == range.end) [[likely]]
      return {};
    call.begin(*this);
    range.first = part.end;
  }
}

// The same, for a step that cannot fail, and changes nothing that a fork would copy.
void AddressSpace::visit_in_steps(Range range, auto step) {
  for (;; yield_point()) {
    LockedRange locked(*this, range, LockedRange::Unchanging());
    Range part = locked.first_step(range);
    step(locked, part);
    if (part.end == range.end) return;
    range.first = part.end;
  }
}

// The caller of these two holds no range. They call pause() after each slot.
u64 AddressSpace::next_mapped(Range range, auto pause) const {
  for (u64 page = range.first; page < range.end; pause()) {
    auto [state, run] = pages_.peek_run(page);
    if (state.mapped()) return page;
    page = run.end;
  }
  return range.end;
}

// The mapping is that of the range's first page. It is only compared, so it need not stay alive.
u64 AddressSpace::end_of_area(Range range, const Mapping& mapping, auto pause) const {
  u64 end = range.first;
  for (; end < range.end; pause()) {
    auto [state, run] = pages_.peek_run(end);
    if (!state.is_part_of(mapping, range.first)) break;
    end = run.end;
  }
  return std::clamp(end, range.first + 1, range.end);
}
