// System calls that change the map of an address space.
#include "fs/memfs/shmem.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/limits.hh"
#include "vm/calls/user_memory.hh"

// These are newer than the oldest headers that Abel builds with.
#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif
#ifndef MAP_ABOVE4G
#define MAP_ABOVE4G 0x80
#endif

namespace {

using Locking = AddressSpace::Locking;

constexpr int kAllProtections = PROT_READ | PROT_WRITE | PROT_EXEC;
constexpr Range kPagesFor32Bits = {0x4'0000, 0x8'0000};  // the second gibibyte
constexpr u64 kFixedFlags = MAP_FIXED | MAP_FIXED_NOREPLACE;

// Those that MAP_SHARED_VALIDATE accepts.
constexpr u64 kKnownFlags = MAP_SHARED_VALIDATE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT |
                            MAP_ABOVE4G | MAP_GROWSDOWN | MAP_DENYWRITE | MAP_EXECUTABLE |
                            MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK |
                            MAP_HUGETLB | MAP_UNINITIALIZED | MAP_HUGE_2MB | MAP_HUGE_1GB;

[[gnu::cold]] u64 largest_offset(const File& file) {
  u32 mode = file.inode() ? file.inode()->mode() : file.identity().mode;
  return S_ISREG(mode) || S_ISSOCK(mode) ? INT64_MAX : UINT64_MAX;
}

// These two complete the mapping. The reference keeps its source alive.
Result<Ref<PageSource>> find_anonymous_source(Mapping& mapping, u64 pages, u64 flags) {
  u64 type = flags & MAP_TYPE;
  if (type != MAP_PRIVATE && type != MAP_SHARED)
    return type == MAP_DROPPABLE ? UNIMPLEMENTED(EINVAL, "mmap", "MAP_DROPPABLE") : Error(EINVAL);
  if (mapping.shared && flags & MAP_GROWSDOWN) return Error(EINVAL);
  if (flags & MAP_HUGETLB) return UNIMPLEMENTED(ENOMEM, "mmap", "MAP_HUGETLB");
  mapping.first_index = 0;
  if (!mapping.shared) return Ref<PageSource>();
  TRY(check_commitment(pages, mapping));
  return map_shared_zeros(mapping, pages << kPageShift);
}

Result<Ref<PageSource>> find_file_source(File& file, Mapping& mapping, u64 pages, u64 flags) {
  u64 type = flags & MAP_TYPE;
  u64 end = mapping.first_index + pages;
  if (end > INT64_MAX >> kPageShift && end > largest_offset(file) >> kPageShift)
    return Error(EOVERFLOW);
  if (type != MAP_PRIVATE && !mapping.shared) return Error(EINVAL);
  if (type == MAP_SHARED_VALIDATE && flags & ~kKnownFlags) return Error(EOPNOTSUPP);
  Ref<PageSource> source = TRY(file.prepare_mapping(mapping));
  if (flags & MAP_GROWSDOWN) return Error(EINVAL);
  if (!source) mapping.first_index = 0;
  return source;
}

Result<> check_not_too_low(const Task& task, Range range) {
  if (range.first >= kUserPages.first) [[likely]]
    return {};
  if (!task.credentials().can(CAP_SYS_RAWIO)) return Error(EPERM);
  return UNIMPLEMENTED(EPERM, "mmap mremap", "mappings below mmap_min_addr");
}

Result<Range> fixed_range(const Task& task, u64 address, u64 pages) {
  if (!is_user_range(address, pages << kPageShift)) return Error(ENOMEM);
  Range range = TRY(page_range(address, pages << kPageShift, ENOMEM));
  TRY(check_not_too_low(task, range));
  return range;
}

[[gnu::cold, gnu::noinline]] Result<Locking> permit_locking(Task& task, u64 pages, u64 flags,
                                                            Locking future) {
  if (flags & MAP_LOCKED) TRY(check_may_lock(task));
  if (!may_lock_more(task, pages)) return Error(EAGAIN);
  return future == Locking::kNone ? Locking::kAtOnce : future;
}

// Whether new pages are to be locked, if they may be.
[[gnu::always_inline]] inline Result<Locking> locking_for(Task& task, u64 pages, u64 flags) {
  Locking future = task.space().future_locking.load(relaxed);
  if (future == Locking::kNone && !(flags & MAP_LOCKED)) return future;
  return permit_locking(task, pages, flags, future);
}

// Linux looks at the place, then at the locking, and only then at what is to go there.
[[gnu::cold]] Error first_fault(Task& task, int error, u64 address, u64 pages, u64 flags) {
  if (flags & kFixedFlags) {
    Range range = TRY(fixed_range(task, address, pages));
    if (flags & MAP_FIXED_NOREPLACE && task.space().next_mapped(range) < range.end)
      return Error(EEXIST);
  }
  TRY(locking_for(task, pages, flags));
  return Error(error);
}

[[gnu::noinline]] Result<u64> place_in_32_bits(AddressSpace& space, u64 hint, u64 pages,
                                               const Mapping& mapping) {
  if (hint && hint + pages <= kPagesFor32Bits.end &&
      space.map_at({hint, hint + pages}, mapping, AddressSpace::IfMapped::kFail)) {
    return hint;
  }
  return space.map_within(kPagesFor32Bits, pages, mapping);
}

[[gnu::always_inline]] inline Result<u64> place(Task& task, u64 address, u64 pages, u64 flags,
                                                const Mapping& mapping) {
  AddressSpace& space = task.space();
  if (flags & kFixedFlags) {
    Range range = TRY(fixed_range(task, address, pages));
    TRY(check_room(task, pages, mapping, range));
    TRY(space.map_at(range, mapping,
                     flags & MAP_FIXED_NOREPLACE ? AddressSpace::IfMapped::kFail
                                                 : AddressSpace::IfMapped::kReplace));
    return range.first;
  }
  TRY(check_room(task, pages, mapping));
  if (flags & MAP_32BIT) return place_in_32_bits(space, address >> kPageShift, pages, mapping);
  if (flags & MAP_ABOVE4G && address <= UINT32_MAX) address = 0;
  return space.map_anywhere(pages, mapping, address >> kPageShift);
}

[[gnu::always_inline]] inline Result<u64> place_and_fill(Task& task, u64 address, u64 pages,
                                                         u64 flags, Mapping& mapping) {
  Locking locking = TRY(locking_for(task, pages, flags));
  if (locking != Locking::kNone) mapping.flags |= Mapping::kLocked;
  u64 first = TRY(place(task, address, pages, flags, mapping));
  if (locking == Locking::kNone ? (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE
                                : locking == Locking::kAtOnce) {
    static_cast<void>(prefault(task, {first, first + pages}, mapping));
  }
  return first;
}

Result<Range> range_to_unmap(u64 address, u64 length) {
  return length ? page_range(address, length, EINVAL) : Error(EINVAL);
}

// PROT_GROWSDOWN extends the range to the bottom of a stack. No mapping grows up.
[[gnu::cold]] Result<Range> extend_for_growth(AddressSpace& space, Range range, u64 protection) {
  if (protection & PROT_GROWSUP) return Error(space.mapping_of(range.first) ? EINVAL : ENOMEM);
  u64 first = space.next_mapped(range);
  std::optional<Mapping> mapping = first < range.end ? space.mapping_of(first) : std::nullopt;
  if (!mapping) return Error(ENOMEM);
  if (!mapping->is_stack) return Error(EINVAL);
  return Range{space.start_of_area(first), range.end};
}

// The old range's faults come before those of the limits.
[[gnu::cold]] Error first_fault(AddressSpace& space, int error, Range old, const Mapping& mapping) {
  if (old.empty()) return Error(mapping.shared ? error : EINVAL);
  std::optional<AddressSpace::Area> area = space.first_area(old);
  return Error(area && area->range.covers(old) ? error : EFAULT);
}

Result<> check_expansion(Task& task, u64 added, const Mapping& mapping, Range replaced) {
  if (is_locked(mapping) && !may_lock_more(task, added)) return Error(EAGAIN);
  return check_room(task, added, mapping, replaced);
}

Result<> move_break(Task& task, u64 from, u64 to) {
  u64 old_end = pages_for(from), new_end = pages_for(std::min<u64>(to, USER_LIMIT));
  Mapping mapping = {PROT_READ | PROT_WRITE};
  Locking locking = Locking::kNone;
  if (new_end > old_end) {
    if (task.process().limit(RLIMIT_DATA) == 0) return Error(ENOMEM);
    TRY(check_room(task, new_end - old_end, mapping));
    locking = TRY(locking_for(task, new_end - old_end, 0));
    if (locking != Locking::kNone) mapping.flags = Mapping::kLocked;
  }
  TRY(with_retry([&] { return task.space().set_break(to, mapping); }));
  if (locking == Locking::kAtOnce) static_cast<void>(prefault(task, {old_end, new_end}, mapping));
  return {};
}

}  // namespace

Result<u64> map_memory(Task& task, u64 address, u64 pages, u64 flags, Mapping mapping) {
  return place_and_fill(task, address, pages, flags, mapping);
}

REPEATABLE_SYSCALL(mmap, u64 address, u64 length, u64 protection, u64 flags, int fd, u64 offset) {
  if (offset % kPageSize) return Error(EINVAL);
  Borrowed<File> file = flags & MAP_ANONYMOUS ? nullptr : TRY(task.fds().get(fd));
  if (length == 0 || (file && flags & MAP_HUGETLB)) return Error(EINVAL);
  if (length > USER_LIMIT) return Error(ENOMEM);
  u64 pages = pages_for(length), type = flags & MAP_TYPE;

  Mapping mapping = {.protection = static_cast<u8>(protection & kAllProtections),
                     .first_index = offset >> kPageShift,
                     .shared = type == MAP_SHARED || type == MAP_SHARED_VALIDATE,
                     .is_stack = (flags & MAP_GROWSDOWN) != 0};
  if (flags & MAP_STACK) mapping.flags |= Mapping::kNoChunks;
  if (flags & MAP_NORESERVE) mapping.flags |= Mapping::kNoReserve;
  Result<Ref<PageSource>> source = file ? find_file_source(*file, mapping, pages, flags)
                                        : find_anonymous_source(mapping, pages, flags);
  Result<u64> first =
      source ? place_and_fill(task, address, pages, flags, mapping) : Error(source.error());
  if (!first) return first_fault(task, first.error(), address, pages, flags);
  return *first << kPageShift;
}

REPEATABLE_SYSCALL(munmap, u64 address, u64 length) {
  return zero_or_error(task.space().unmap(TRY(range_to_unmap(address, length))));
}

REPEATABLE_SYSCALL(munmap_async, u64 address, u64 length) {
  return zero_or_error(task.space().unmap_eventually(TRY(range_to_unmap(address, length))));
}

REPEATABLE_SYSCALL(mprotect, u64 address, u64 length, u64 protection) {
  constexpr u64 kGrowth = PROT_GROWSDOWN | PROT_GROWSUP;
  if ((protection & kGrowth) == kGrowth) return Error(EINVAL);
  Range range = TRY(clipped_range(address, length, ENOMEM));
  if (range.empty()) return length == 0 ? Result<long>(0) : Error(ENOMEM);
  if (protection & ~u64{kAllProtections | PROT_SEM}) [[unlikely]] {
    if (protection & ~(kAllProtections | PROT_SEM | kGrowth)) return Error(EINVAL);
    range = TRY(extend_for_growth(task.space(), range, protection));
  }
  Range allowed = protection & PROT_WRITE ? writable_part(task, range) : range;
  TRY(task.space().protect(allowed, protection & kAllProtections));
  return allowed.end == range.end ? Result<long>(0) : Error(ENOMEM);
}

REPEATABLE_SYSCALL(mremap, u64 address, u64 old_length, u64 length, u64 flags, u64 destination) {
  if (flags & ~u64{MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP}) return Error(EINVAL);
  if (flags && !(flags & MREMAP_MAYMOVE)) return Error(EINVAL);
  if (flags & MREMAP_DONTUNMAP && old_length != length) return Error(EINVAL);
  if (address % kPageSize || pages_for(length) == 0) return Error(EINVAL);
  AddressSpace& space = task.space();
  u64 first = address >> kPageShift;
  std::optional<Mapping> mapping = space.mapping_of(first);
  if (!mapping) return Error(EFAULT);

  AddressSpace::Remapping request = {.old = {first, first + pages_for(old_length)},
                                     .pages = pages_for(length),
                                     .may_move = (flags & MREMAP_MAYMOVE) != 0,
                                     .keep_old = (flags & MREMAP_DONTUNMAP) != 0};
  Range old = request.old, replaced;
  if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) {
    Range target = TRY(page_range(destination, length, EINVAL));
    if (old.end > target.first && target.end > old.first) return Error(EINVAL);
    if (flags & MREMAP_FIXED) request.destination = (replaced = target).first;
  }
  if (old.end > kUserPages.end) return Error(old.size() > request.pages ? EINVAL : EFAULT);

  u64 kept = request.keep_old ? 0 : std::min(old.size(), request.pages);
  Result<> allowed;
  if (request.keep_old) {
    allowed = check_room(task, request.pages, *mapping, replaced);
  } else if (request.pages > kept) {
    allowed = check_expansion(task, request.pages - kept, *mapping, replaced);
  }
  if (allowed && request.destination) allowed = check_not_too_low(task, replaced);
  if (!allowed)
    return first_fault(space, allowed.error(), old & Range{first, first + request.pages}, *mapping);

  u64 moved = TRY(space.remap(request));
  // A watcher knows its pages by their addresses.
  if (space.image.last_watcher && moved != first) [[unlikely]]
    static_cast<void>(space.unwatch({moved, moved + request.pages}));
  if (is_locked(*mapping)) [[unlikely]] {
    if (request.keep_old) static_cast<void>(space.set_flag(old, Mapping::kLocked, false));
    if (!space.has_locked_on_fault.load(relaxed))
      static_cast<void>(prefault(task, {moved + kept, moved + request.pages}, *mapping));
  }
  return moved << kPageShift;
}

SYSCALL(brk, u64 address) {
  u64 current = task.space().current_break();
  return address != 0 && move_break(task, current, address) ? address : current;
}
