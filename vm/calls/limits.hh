// The limits on a process's mappings: RLIMIT_AS, RLIMIT_DATA, RLIMIT_MEMLOCK and overcommitment.
// No total is looked at unless a limit is in force. Then all but grow_stack() may have safe points.
#pragma once

#include "kernel/task/task.hh"

// /proc/sys/vm/overcommit_memory. Unless it is set, one request for more than the machine has
// fails.
inline std::atomic<bool> always_overcommit = false;

// ENOMEM if the limits forbid so many more pages of this kind, once those of `replaced` have gone.
Result<> check_room(Task& task, u64 pages, const Mapping& mapping, Range replaced = {});
// The same for overcommitment alone, and for memory of any kind.
Result<> check_commitment(u64 pages, const Mapping& mapping);
// The start of the range that the limits allow to become writable.
Range writable_part(Task& task, Range range);
// For a new program.
bool fits_limits(const Process& process, AddressSpace& space);

// EPERM if the task may lock nothing at all.
Result<> check_may_lock(const Task& task);
// Whether it may lock so many pages besides those that it has.
bool may_lock_more(Task& task, u64 pages);

// For a fault on an unmapped page: success means that the fault is worth taking again. It fails
// with ENOENT if no stack may grow that far.
Result<> grow_stack(Task& task, u64 page, Use use);
