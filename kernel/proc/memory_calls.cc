// System calls that change the map of an address space.
#include "fs/program.hh"
#include "kernel/mem/pool.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/proc/user_memory.hh"

namespace {

constexpr int kAllProtections = PROT_READ | PROT_WRITE | PROT_EXEC;
constexpr Range kPagesFor32Bits = {0x4'0000, 0x8'0000};  // the second gibibyte

// Those that MAP_SHARED_VALIDATE accepts.
constexpr u64 kKnownFlags = MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN |
                            MAP_DENYWRITE | MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE |
                            MAP_POPULATE | MAP_NONBLOCK | MAP_STACK | MAP_HUGETLB |
                            MAP_FIXED_NOREPLACE;

bool is_data(const Mapping& mapping) {
  return mapping.protection & PROT_WRITE && !mapping.shared && !mapping.is_stack;
}

[[gnu::cold]] bool exceeds_limits(Task& task, u64 pages, bool data, Range replaced) {
  AddressSpace& space = task.space();
  u64 kept = space.mapped_pages() -
             count_pages(space, replaced, [](const Mapping& mapping) { return !mapping.is_stack; });
  if (kept + pages > task.process().limit(RLIMIT_AS) >> kPageShift) return true;

  u64 most_data = task.process().limit(RLIMIT_DATA) >> kPageShift;
  if (!data || kept + pages <= most_data) return false;
  return count_pages(space, kUserPages, is_data) - count_pages(space, replaced, is_data) + pages >
         most_data;
}

Result<> check_limits(Task& task, u64 pages, bool data, Range replaced = {}) {
  const Process& process = task.process();
  bool limited = (process.limit(RLIMIT_AS) & process.limit(RLIMIT_DATA)) != RLIM64_INFINITY;
  if (limited && exceeds_limits(task, pages, data, replaced)) return Error(ENOMEM);
  return {};
}

// Memory is overcommitted as Linux does by default: only a request for more than there is fails.
Result<> check_plausible(u64 pages) {
  return pages > pool::total_pages() ? Error(ENOMEM) : Result<>();
}

// Completes the mapping. The reference keeps its source alive.
Result<Ref<PageSource>> find_source(Task& task, Mapping& mapping, u64 pages, u64 flags, int fd) {
  u64 type = flags & MAP_TYPE;
  if (flags & MAP_ANONYMOUS) {
    if (type != MAP_PRIVATE && type != MAP_SHARED) return Error(EINVAL);
    if (flags & MAP_HUGETLB) return Error(ENOMEM);  // none are set aside
    mapping.first_index = 0;
    if (!mapping.shared) return Ref<PageSource>();
    if (flags & MAP_GROWSDOWN) return Error(EINVAL);
    if (!(flags & MAP_NORESERVE)) TRY(check_plausible(pages));
    Ref<PageSource> source = TRY(create_anonymous_source(pages << kPageShift));
    mapping.source = source.get();
    return source;
  }

  Borrowed<File> file = TRY(task.fds().get(fd));
  if (type != MAP_PRIVATE && !mapping.shared) return Error(EINVAL);
  if (flags & (MAP_HUGETLB | MAP_GROWSDOWN)) return Error(EINVAL);
  if (mapping.first_index + pages > INT64_MAX >> kPageShift) return Error(EOVERFLOW);
  if (type == MAP_SHARED_VALIDATE && flags & ~kKnownFlags) return Error(EOPNOTSUPP);
  Ref<PageSource> source = TRY(prepare_mapping(*file, mapping));
  if (!source) mapping.first_index = 0;
  return source;
}

bool has_mapping(Task& task, Range range) {
  return count_pages(task.space(), range, [](const Mapping&) { return true; }) > 0;
}

// Linux finds the descriptor, then looks at the place, and only then at what is to go there.
[[gnu::cold]] Error refuse_source(Task& task, int error, u64 address, u64 length, u64 flags) {
  Result<Range> range = page_range(address, length, ENOMEM);
  bool is_taken = flags & MAP_FIXED_NOREPLACE && range && has_mapping(task, *range);
  return Error(is_taken && error != EBADF ? EEXIST : error);
}

Result<u64> place(Task& task, u64 address, u64 pages, u64 flags, const Mapping& mapping) {
  AddressSpace& space = task.space();
  if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
    Range range = TRY(page_range(address, pages << kPageShift, ENOMEM));
    if (range.first < kUserPages.first) return Error(EPERM);
    TRY(check_limits(task, pages, is_data(mapping), range));
    TRY(space.map_at(range, mapping,
                     flags & MAP_FIXED_NOREPLACE ? AddressSpace::IfMapped::kFail
                                                 : AddressSpace::IfMapped::kReplace));
    return range.first;
  }
  TRY(check_limits(task, pages, is_data(mapping)));
  if (flags & MAP_32BIT) return space.map_within(kPagesFor32Bits, pages, mapping);
  return space.map_anywhere(pages, mapping, address >> kPageShift);
}

Result<Range> range_to_unmap(u64 address, u64 length) {
  return length ? page_range(address, length, EINVAL) : Error(EINVAL);
}

}  // namespace

REPEATABLE_SYSCALL(mmap, u64 address, u64 length, u64 protection, u64 flags, int fd, u64 offset) {
  if (offset % kPageSize) return Error(EINVAL);
  if (length == 0) return Error(flags & MAP_ANONYMOUS || task.fds().get(fd) ? EINVAL : EBADF);
  if (length > USER_LIMIT) return Error(ENOMEM);
  u64 pages = pages_for(length), type = flags & MAP_TYPE;

  Mapping mapping = {.protection = static_cast<u8>(protection & kAllProtections),
                     .first_index = offset >> kPageShift,
                     .shared = type == MAP_SHARED || type == MAP_SHARED_VALIDATE};
  auto locking = flags & MAP_LOCKED ? AddressSpace::Locking::kAtOnce
                                    : task.space().future_locking.load(relaxed);
  if (locking != AddressSpace::Locking::kNone) {
    TRY(check_lock_limit(task, pages, EAGAIN));
    mapping.flags = Mapping::kLocked;
  }
  if (flags & MAP_STACK) mapping.flags |= Mapping::kNoChunks;
  Result<Ref<PageSource>> source = find_source(task, mapping, pages, flags, fd);
  if (!source) return refuse_source(task, source.error(), address, length, flags);
  if (is_data(mapping) && !(flags & MAP_NORESERVE)) TRY(check_plausible(pages));

  u64 first = TRY(place(task, address, pages, flags, mapping));
  if ((flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE ||
      locking == AddressSpace::Locking::kAtOnce) {
    prefault(task, {first, first + pages}, mapping);
  }
  return first << kPageShift;
}

REPEATABLE_SYSCALL(munmap, u64 address, u64 length) {
  return zero_or_error(task.space().unmap(TRY(range_to_unmap(address, length))));
}

REPEATABLE_SYSCALL(munmap_async, u64 address, u64 length) {
  return zero_or_error(task.space().unmap_eventually(TRY(range_to_unmap(address, length))));
}

REPEATABLE_SYSCALL(mprotect, u64 address, u64 length, u64 protection) {
  if (length == 0 && address % kPageSize == 0) return 0;
  Range range = TRY(page_range(address, length, ENOMEM));
  if (protection & ~u64{kAllProtections | PROT_SEM | PROT_GROWSDOWN}) return Error(EINVAL);
  if (protection & PROT_GROWSDOWN) {
    if (!kStackPages.covers(range)) return Error(EINVAL);
    range.first = kStackPages.first;
  }
  return zero_or_error(task.space().protect(range, protection & kAllProtections));
}

REPEATABLE_SYSCALL(mremap, u64 address, u64 old_length, u64 length, u64 flags, u64 destination) {
  if (flags & ~u64{MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP}) return Error(EINVAL);
  if (flags && !(flags & MREMAP_MAYMOVE)) return Error(EINVAL);
  if (flags & MREMAP_DONTUNMAP && old_length != length) return Error(EINVAL);
  if (pages_for(length) == 0) return Error(EINVAL);

  AddressSpace::Remapping request = {.old = TRY(page_range(address, old_length, EFAULT)),
                                     .pages = pages_for(length),
                                     .may_move = (flags & MREMAP_MAYMOVE) != 0,
                                     .keep_old = (flags & MREMAP_DONTUNMAP) != 0};
  Range target;
  if (flags & MREMAP_FIXED) {
    target = TRY(page_range(destination, length, EINVAL));
    if (!(target & request.old).empty())
      return Error(has_mapping(task, {request.old.first, request.old.first + 1}) ? EINVAL : EFAULT);
    if (target.first < kUserPages.first) return Error(EPERM);
    request.destination = target.first;
  }
  u64 released = request.keep_old ? 0 : request.old.size();
  if (request.pages > released) {
    u64 added = request.pages - released;
    bool data = count_pages(task.space(), {request.old.first, request.old.first + 1}, is_data);
    TRY(check_limits(task, added, data, target));
    if (data) TRY(check_plausible(added));
  }
  return TRY(task.space().remap(request)) << kPageShift;
}

SYSCALL(brk, u64 address) {
  u64 current = task.space().set_break(0);
  if (address > current) {
    u64 added = pages_for(std::min<u64>(address, USER_LIMIT)) - pages_for(current);
    if (!check_limits(task, added, true) || !check_plausible(added)) return current;
  }
  return task.space().set_break(address);
}
