// System calls about which pages are in memory. There is no swap, so a page that has been faulted
// in stays there, and a locked range differs only in what it forbids.
#include "kernel/proc/syscall.hh"
#include "kernel/proc/user_memory.hh"
#include "kernel/sched/scheduler.hh"

namespace {

constexpr u64 kPagesPerStep = 512;

Range step_from(u64 page, Range range) {
  return range & Range{page, round_down(page, kPagesPerStep) + kPagesPerStep};
}

Result<> require_mapped(Task& task, Range range) {
  u64 mapped = count_pages(task.space(), range, [](const Mapping&) { return true; });
  return mapped == range.size() ? Result<>() : Error(ENOMEM);
}

Result<> forbid(Task& task, Range range, auto test, int error = EINVAL) {
  return count_pages(task.space(), range, test) ? Error(error) : Result<>();
}

struct Area {
  Range range;
  Mapping mapping;
};

// The first stretch of the range that is all one mapping.
std::optional<Area> first_area(Task& task, Range range) {
  std::optional<Area> area;
  task.space().inspect(range, [&](Range run, Mapping mapping, bool) {
    if (!area) area = {{run.first, run.first}, mapping};
    if (mapping.source) mapping.first_index -= area->range.size();
    if (run.first == area->range.end && mapping == area->mapping) area->range.end = run.end;
  });
  return area;
}

void prefault_all(Task& task, Range range) {
  while (std::optional<Area> area = first_area(task, range)) {
    if (!area->mapping.is_stack) prefault(task, area->range, area->mapping);
    range.first = area->range.end;
  }
}

Result<> remove_from_files(Task& task, Range range) {
  for (Range rest = range; std::optional<Area> area = first_area(task, rest);) {
    const Mapping& mapping = area->mapping;
    if (!mapping.source || is_locked(mapping)) return Error(EINVAL);
    if (!mapping.shared || !mapping.may_write) return Error(EACCES);
    if (auto source = Ref<PageSource>::upgrade(mapping.source)) {
      TRY(source->remove_pages(mapping.first_index, mapping.first_index + area->range.size()));
    }
    rest.first = area->range.end;
  }
  return require_mapped(task, range);
}

Result<> populate_as_advised(Task& task, Range range, Access access) {
  Result<> populated = populate(task, range, access);
  switch (populated.error()) {
    case ENOENT: return Error(ENOMEM);
    case EACCES: return Error(EINVAL);
    case ENOSPC: return Error(EFAULT);
    default: return populated;
  }
}

Result<> advise(Task& task, Range range, int advice) {
  AddressSpace& space = task.space();
  auto has_source = [](const Mapping& mapping) { return mapping.source != nullptr; };
  switch (advice) {
    case MADV_FREE:
    case MADV_DONTNEED: return space.discard(range, Mapping::kLocked, advice == MADV_FREE);
    case MADV_DONTNEED_LOCKED: return space.discard(range, 0, false);
    case MADV_REMOVE: return remove_from_files(task, range);
    case MADV_DONTFORK:
    case MADV_DOFORK: return space.set_flag(range, Mapping::kOmitOnFork, advice == MADV_DONTFORK);
    case MADV_WIPEONFORK: TRY(forbid(task, range, has_source)); [[fallthrough]];
    case MADV_KEEPONFORK:
      return space.set_flag(range, Mapping::kWipeOnFork, advice == MADV_WIPEONFORK);
    case MADV_POPULATE_READ: return populate_as_advised(task, range, Access::kRead);
    case MADV_POPULATE_WRITE: return populate_as_advised(task, range, Access::kWrite);
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
      return space.set_flag(range, Mapping::kNoChunks, advice == MADV_NOHUGEPAGE);
    // Hints about paging and core dumps, of which there are none.
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_COLD:
    case MADV_PAGEOUT:
    case MADV_DONTDUMP:
    case MADV_DODUMP: return require_mapped(task, range);
    default: return Error(EINVAL);
  }
}

Result<Range> range_to_lock(u64 address, u64 length) {
  if (address + length < address || address + length > ~kPageSize) return Error(EINVAL);
  return page_range(round_down(address, kPageSize), length + address % kPageSize, ENOMEM);
}

Result<> lock(Task& task, u64 address, u64 length, bool on_fault) {
  Range range = TRY(range_to_lock(address, length));
  TRY(check_lock_limit(task, range.size() - count_pages(task.space(), range, is_locked), ENOMEM));
  TRY(task.space().set_flag(range, Mapping::kLocked, true));
  if (!on_fault) prefault_all(task, range);
  return {};
}

// An address space has holes, which are no error here.
void lock_everything(Task& task, bool locked) {
  static_cast<void>(
      task.space().set_flag({0, round_up(kUserPages.end, 64)}, Mapping::kLocked, locked));
}

}  // namespace

Result<> populate(Task& task, Range range, Access access) {
  for (u64 page = range.first; page < range.end; page = step_from(page, range).end) {
    TRY(task.space().populate(step_from(page, range), access));
    yield_point();
  }
  return {};
}

void prefault(Task& task, Range range, const Mapping& mapping) {
  bool copies = mapping.protection & PROT_WRITE && !mapping.shared;
  static_cast<void>(populate(task, range, copies ? Access::kWrite : Access::kRead));
}

Result<> check_lock_limit(Task& task, u64 pages, int if_over) {
  if (task.credentials().privileged()) return {};
  u64 limit = task.process().limit(RLIMIT_MEMLOCK);
  if (limit == 0) return Error(EPERM);
  u64 locked = count_pages(task.space(), kUserPages, [](const Mapping& mapping) {
    return is_locked(mapping) && !mapping.is_stack;
  });
  return locked + pages > limit >> kPageShift ? Error(if_over) : Result<>();
}

REPEATABLE_SYSCALL(madvise, u64 address, u64 length, int advice) {
  if (address + length < address || length > ~kPageSize) return Error(EINVAL);
  return zero_or_error(advise(task, TRY(page_range(address, length, ENOMEM)), advice));
}

// A shared mapping is the file's own memory, so there is nothing to write back.
SYSCALL(msync, u64 address, u64 length, int flags) {
  if (flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) return Error(EINVAL);
  if (flags & MS_ASYNC && flags & MS_SYNC) return Error(EINVAL);
  Range range = TRY(page_range(address, length, ENOMEM));
  if (flags & MS_INVALIDATE) TRY(forbid(task, range, is_locked, EBUSY));
  return zero_or_error(require_mapped(task, range));
}

SYSCALL(mincore, u64 address, u64 length, UserOut<u8> vector) {
  Range range = TRY(page_range(address, length, ENOMEM));
  for (u64 first = range.first; first < range.end; first = step_from(first, range).end) {
    Range step = step_from(first, range);
    std::array<u8, kPagesPerStep> resident;
    u64 mapped = 0;
    task.space().inspect(step, [&](Range run, const Mapping& mapping, bool is_private) {
      for (u64 i = 0; i < run.size(); i++) {
        resident[mapped++] = is_private || (mapping.source &&
                                            mapping.source->resident_page(mapping.first_index + i));
      }
    });
    if (mapped != step.size()) return Error(ENOMEM);
    TRY((vector + (first - range.first)).write(resident.data(), mapped));
    yield_point();
  }
  return 0;
}

REPEATABLE_SYSCALL(mlock, u64 address, u64 length) {
  return zero_or_error(lock(task, address, length, false));
}

REPEATABLE_SYSCALL(mlock2, u64 address, u64 length, int flags) {
  if (flags & ~MLOCK_ONFAULT) return Error(EINVAL);
  return zero_or_error(lock(task, address, length, flags));
}

REPEATABLE_SYSCALL(munlock, u64 address, u64 length) {
  Range range = TRY(range_to_lock(address, length));
  return zero_or_error(task.space().set_flag(range, Mapping::kLocked, false));
}

REPEATABLE_SYSCALL(mlockall, int flags) {
  if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) return Error(EINVAL);
  if (!(flags & (MCL_CURRENT | MCL_FUTURE))) return Error(EINVAL);
  AddressSpace& space = task.space();
  auto would_lock = [&](const Mapping& mapping) {
    return flags & MCL_CURRENT && !is_locked(mapping) && !mapping.is_stack;
  };
  TRY(check_lock_limit(task, count_pages(space, kUserPages, would_lock), ENOMEM));

  using enum AddressSpace::Locking;
  space.future_locking = !(flags & MCL_FUTURE) ? kNone : flags & MCL_ONFAULT ? kOnFault : kAtOnce;
  if (flags & MCL_CURRENT) {
    lock_everything(task, true);
    if (!(flags & MCL_ONFAULT)) prefault_all(task, kUserPages);
  }
  return 0;
}

REPEATABLE_SYSCALL(munlockall) {
  task.space().future_locking = AddressSpace::Locking::kNone;
  lock_everything(task, false);
  return 0;
}
