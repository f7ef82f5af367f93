// What the system calls on memory have in common.
#pragma once

#include "kernel/task/task.hh"

// The pages that the bytes touch. EINVAL if the address is not aligned, and `if_outside` if they
// reach beyond user memory.
inline Result<Range> page_range(u64 address, u64 length, int if_outside) {
  if (address % kPageSize) return Error(EINVAL);
  if (!is_user_range(address, length)) return Error(if_outside);
  return Range{address >> kPageShift, pages_for(address + length)};
}

// The same for calls to which all beyond user memory is a hole, of which one page is kept. It fails
// with `if_wrapping` if the pages pass the end of all addresses.
inline Result<Range> clipped_range(u64 address, u64 length, int if_wrapping) {
  if (address % kPageSize) return Error(EINVAL);
  u64 end = address + round_up(length, kPageSize);
  if (end < address) return Error(if_wrapping);
  if (end <= USER_LIMIT) [[likely]]
    return Range{address >> kPageShift, end >> kPageShift};
  return Range{std::min(address >> kPageShift, kUserPages.end), kUserPages.end + (end > address)};
}

// How many of the range's pages have a mapping that passes the test.
u64 count_pages(AddressSpace& space, Range range, auto test) {
  u64 pages = 0;
  space.inspect(range, [&](Range run, const Mapping& mapping, bool) {
    if (test(mapping)) pages += run.size();
  });
  return pages;
}

// The part of the range that precedes the first area for which test(Area) is true.
Range before_first(const AddressSpace& space, Range range, auto test) {
  for (Range rest = range; std::optional<AddressSpace::Area> area = space.first_area(rest);
       yield_point()) {
    if (test(*area)) return {range.first, area->range.first};
    rest.first = area->range.end;
  }
  return range;
}

inline bool is_locked(const Mapping& mapping) { return mapping.flags & Mapping::kLocked; }

// What mmap does once it has a source: it obeys the limits, mlockall() and those MAP_ flags that
// concern the place or the residency. Returns the first page. It is a safe point.
Result<u64> map_memory(Task& task, u64 address, u64 pages, u64 flags, Mapping mapping);

// Faults in the range as its mapping allows, so that no access will have to, up to the first page
// that fails. It is a safe point.
Result<> prefault(Task& task, Range range, const Mapping& mapping);
