// What the system calls on memory have in common.
#pragma once

#include "kernel/proc/task.hh"

// The pages that the bytes touch. EINVAL if the address is not aligned, and `if_outside` if they
// reach beyond user memory.
inline Result<Range> page_range(u64 address, u64 length, int if_outside) {
  if (address % kPageSize) return Error(EINVAL);
  if (!is_user_range(address, length)) return Error(if_outside);
  return Range{address >> kPageShift, pages_for(address + length)};
}

// How many of the range's pages have a mapping that passes the test.
u64 count_pages(AddressSpace& space, Range range, auto test) {
  u64 pages = 0;
  space.inspect(range, [&](Range run, const Mapping& mapping, bool) {
    if (test(mapping)) pages += run.size();
  });
  return pages;
}

inline bool is_locked(const Mapping& mapping) { return mapping.flags & Mapping::kLocked; }

// Faults the range in, up to the first page that fails. It is a safe point.
Result<> populate(Task& task, Range range, Access access);
// Faults in what it can of a new mapping, so that no access will have to.
void prefault(Task& task, Range range, const Mapping& mapping);

// Whether RLIMIT_MEMLOCK allows this many more locked pages. EPERM if it allows none at all.
Result<> check_lock_limit(Task& task, u64 pages, int if_over);
