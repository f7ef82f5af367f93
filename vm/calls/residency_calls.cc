// System calls about which pages are in memory. There is no swap, so a page that has been faulted
// in stays there, and a locked range differs only in what it forbids.
#include "kernel/log/unimplemented.hh"
#include "kernel/sched/pacer.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/limits.hh"
#include "vm/calls/user_memory.hh"

namespace {

using Area = AddressSpace::Area;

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

Result<> sync_sources(Task& task, Range range) {
  for (Pacer pacer(64); !range.empty(); pacer.step()) {
    std::optional<Area> area = task.space().first_area(range);
    if (!area) break;
    range.first = area->range.end;
    auto source = Ref<PageSource>::upgrade(area->mapping.shared ? area->mapping.source : nullptr);
    if (source) TRY(source->sync(PageSource::Sync::kData));
  }
  return {};
}

// What precedes the range's first hole.
Range mapped_part(Task& task, Range range) {
  u64 end = range.first;
  task.space().inspect(range, [&](Range run, const Mapping&, bool) {
    if (run.first == end) end = run.end;
  });
  return {range.first, end};
}

// After a failure it goes a page at a time. A source may forget one page while it loads another, so
// starting the whole step again might never end.
Result<> populate_step(Task& task, Range step, Access access) {
  if (task.space().populate(step, access)) return {};
  for (u64 page = step.first; page < step.end; page++)
    TRY(with_retry([&] { return task.space().populate({page, page + 1}, access); }));
  return {};
}

// Faults the range in, up to the first page that fails.
Result<> populate(Task& task, Range range, Access access) {
  for (u64 page = range.first; page < range.end; page = step_from(page, range).end) {
    TRY(populate_step(task, step_from(page, range), access));
    if (interrupted(task, Interrupt::kFatalSignal)) return Error(EINTR);
  }
  return {};
}

// It goes on after an area that fails, and returns the first error.
Result<> prefault_all(Task& task, Range range) {
  Result<> outcome;
  while (std::optional<Area> area = task.space().first_area(range)) {
    Result<> faulted = prefault(task, area->range, area->mapping);
    if (outcome) outcome = faulted;
    range.first = area->range.end;
  }
  return outcome;
}

// Like Linux, advice takes effect up to the first area that it does not suit.
Result<> discard(AddressSpace& space, Range range, u8 refused_flags, bool refuse_sources) {
  Result<> discarded = space.discard(range, refused_flags, refuse_sources);
  if (discarded.error() != EINVAL) return discarded;
  range = before_first(space, range, [&](const Area& area) {
    return area.mapping.flags & refused_flags || (refuse_sources && area.mapping.source);
  });
  static_cast<void>(space.discard(range, refused_flags, refuse_sources));
  return discarded;
}

Result<> wipe_on_fork(AddressSpace& space, Range range) {
  Range anonymous =
      before_first(space, range, [](const Area& area) { return area.mapping.source; });
  Result<> marked = space.set_flag(anonymous, Mapping::kWipeOnFork, true);
  return anonymous.end == range.end ? marked : Error(EINVAL);
}

Result<> remove_from_files(Task& task, Range range) {
  for (Range rest = range; std::optional<Area> area = task.space().first_area(rest);
       yield_point()) {
    const Mapping& mapping = area->mapping;
    if (!mapping.source || is_locked(mapping)) return Error(EINVAL);
    if (!mapping.shared || !mapping.may_write()) return Error(EACCES);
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
    case EIO:
    case ENOSPC: return Error(EFAULT);
    default: return populated;
  }
}

Result<> advise(Task& task, Range range, int advice) {
  AddressSpace& space = task.space();
  switch (advice) {
    case MADV_FREE:
    case MADV_DONTNEED: return discard(space, range, Mapping::kLocked, advice == MADV_FREE);
    case MADV_DONTNEED_LOCKED: return discard(space, range, 0, false);
    case MADV_REMOVE: return remove_from_files(task, range);
    case MADV_DONTFORK:
    case MADV_DOFORK: return space.set_flag(range, Mapping::kOmitOnFork, advice == MADV_DONTFORK);
    case MADV_WIPEONFORK: return wipe_on_fork(space, range);
    case MADV_KEEPONFORK: return space.set_flag(range, Mapping::kWipeOnFork, false);
    case MADV_POPULATE_READ: return populate_as_advised(task, range, Access::kRead);
    case MADV_POPULATE_WRITE: return populate_as_advised(task, range, Access::kWrite);
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
      return space.set_flag(range, Mapping::kNoChunks, advice == MADV_NOHUGEPAGE);
    case MADV_DONTDUMP:
    case MADV_DODUMP: return space.set_flag(range, Mapping::kOmitFromDump, advice == MADV_DONTDUMP);
    // Hints about paging and merging, of which there are none.
    case MADV_COLD:
    case MADV_PAGEOUT: TRY(forbid(task, range, is_locked)); [[fallthrough]];
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE: return require_mapped(task, range);
    case MADV_COLLAPSE: return UNIMPLEMENTED(EINVAL, "madvise", "MADV_COLLAPSE");
    case MADV_HWPOISON:
    case MADV_SOFT_OFFLINE:
      return UNIMPLEMENTED(EINVAL, "madvise", "MADV_HWPOISON and MADV_SOFT_OFFLINE");
    default: return Error(EINVAL);
  }
}

Result<Range> range_to_lock(u64 address, u64 length) {
  return clipped_range(round_down(address, kPageSize), length + address % kPageSize, EINVAL);
}

// It stops at a hole.
Result<> set_locked(Task& task, Range range, bool locked) {
  Range mapped = mapped_part(task, range);
  TRY(task.space().set_flag(mapped, Mapping::kLocked, locked));
  return mapped.end == range.end ? Result<>() : Error(ENOMEM);
}

void note_locking_on_fault(AddressSpace& space) {
  if (!space.has_locked_on_fault.load(relaxed)) space.has_locked_on_fault.store(true, relaxed);
}

Result<> lock(Task& task, u64 address, u64 length, bool on_fault) {
  TRY(check_may_lock(task));
  Result<Range> range = range_to_lock(address, length);
  u64 pages = pages_for(length + address % kPageSize);
  if (range) pages -= count_pages(task.space(), *range, is_locked);
  if (!may_lock_more(task, pages)) return Error(ENOMEM);
  TRY(set_locked(task, TRY(range), true));
  if (on_fault) return note_locking_on_fault(task.space()), Result<>();
  Result<> faulted = prefault_all(task, *range);
  return faulted ? faulted : Error(faulted.error() == ENOMEM ? EAGAIN : ENOMEM);
}

// An address space has holes, which are no error here.
void lock_everything(Task& task, bool locked) {
  static_cast<void>(
      task.space().set_flag({0, round_up(kUserPages.end, 64)}, Mapping::kLocked, locked));
}

}  // namespace

Result<> prefault(Task& task, Range range, const Mapping& mapping) {
  bool copies = mapping.protection & PROT_WRITE && !mapping.shared;
  return populate(task, range, copies ? Access::kWrite : Access::kRead);
}

REPEATABLE_SYSCALL(madvise, u64 address, u64 length, int advice) {
  if (length != 0 && pages_for(length) == 0) return Error(EINVAL);
  return zero_or_error(advise(task, TRY(clipped_range(address, length, EINVAL)), advice));
}

// A shared mapping is the file's own memory, so there is nothing to write back.
SYSCALL(msync, u64 address, u64 length, int flags) {
  if (flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) return Error(EINVAL);
  if (flags & MS_ASYNC && flags & MS_SYNC) return Error(EINVAL);
  Range range = TRY(clipped_range(address, length, ENOMEM));
  if (flags & MS_INVALIDATE) TRY(forbid(task, range, is_locked, EBUSY));
  if (flags & MS_SYNC) TRY(sync_sources(task, range));
  return zero_or_error(require_mapped(task, range));
}

SYSCALL(mincore, u64 address, u64 length, UserOut<u8> vector) {
  Range range = TRY(page_range(address, length, ENOMEM));
  if (!is_user_range(vector.address(), range.size())) return Error(EFAULT);
  for (u64 first = range.first; first < range.end; first = step_from(first, range).end) {
    Range step = step_from(first, range);
    std::array<u8, kPagesPerStep> resident;
    u64 mapped = 0;
    task.space().inspect(step, [&](Range run, const Mapping& mapping, bool is_private) {
      if (run.first != first + mapped) return;
      for (u64 i = 0; i < run.size(); i++) {
        resident[mapped++] = is_private || (mapping.source &&
                                            mapping.source->resident_page(mapping.first_index + i));
      }
    });
    TRY((vector + (first - range.first)).write(resident.data(), mapped));
    if (mapped != step.size()) return Error(ENOMEM);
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
  return zero_or_error(set_locked(task, TRY(range_to_lock(address, length)), false));
}

REPEATABLE_SYSCALL(mlockall, int flags) {
  if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) return Error(EINVAL);
  if (!(flags & (MCL_CURRENT | MCL_FUTURE))) return Error(EINVAL);
  AddressSpace& space = task.space();
  TRY(check_may_lock(task));
  auto is_unlocked = [](const Mapping& mapping) { return !is_locked(mapping); };
  if (flags & MCL_CURRENT && !may_lock_more(task, count_pages(space, kUserPages, is_unlocked)))
    return Error(ENOMEM);

  if (flags & MCL_ONFAULT) note_locking_on_fault(space);
  using enum AddressSpace::Locking;
  space.future_locking = !(flags & MCL_FUTURE) ? kNone : flags & MCL_ONFAULT ? kOnFault : kAtOnce;
  if (flags & MCL_CURRENT) {
    lock_everything(task, true);
    if (!(flags & MCL_ONFAULT)) static_cast<void>(prefault_all(task, kUserPages));
  }
  return 0;
}

REPEATABLE_SYSCALL(munlockall) {
  task.space().future_locking = AddressSpace::Locking::kNone;
  lock_everything(task, false);
  return 0;
}
