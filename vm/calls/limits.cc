#include "vm/calls/limits.hh"

#include "kernel/mem/pool.hh"
#include "vm/calls/user_memory.hh"

namespace {

bool is_data(const Mapping& mapping) {
  return mapping.protection & PROT_WRITE && !mapping.shared && !mapping.is_stack;
}

bool has_size_limit(const Process& process) {
  return (process.limit(RLIMIT_AS) & process.limit(RLIMIT_DATA)) != RLIM64_INFINITY;
}

// Valgrind sets the soft limit to zero to stop brk alone, and Linux obliges it.
u64 most_data(const Process& process) {
  return (process.limit(RLIMIT_DATA) ?: process.limits[RLIMIT_DATA].rlim_max) >> kPageShift;
}

[[gnu::cold, gnu::noinline]] bool exceeds_limits(const Process& process, AddressSpace& space,
                                                 u64 pages, const Mapping& mapping,
                                                 Range replaced) {
  MappingHold held(mapping);
  u64 kept =
      space.mapped_pages() - count_pages(space, replaced, [](const Mapping&) { return true; });
  if (kept + pages > process.limit(RLIMIT_AS) >> kPageShift) return true;
  if (!is_data(mapping) || kept + pages <= most_data(process)) return false;
  return count_pages(space, kUserPages, is_data) - count_pages(space, replaced, is_data) + pages >
         most_data(process);
}

[[gnu::cold, gnu::noinline]] Range find_writable_part(Task& task, Range range) {
  AddressSpace& space = task.space();
  u64 most = most_data(task.process());
  u64 data = space.mapped_pages() > most ? count_pages(space, kUserPages, is_data) : 0;
  return before_first(space, range, [&](const AddressSpace::Area& area) {
    if (area.mapping.protection & PROT_WRITE || area.mapping.shared) return false;
    if (!area.mapping.is_stack && (data += area.range.size()) > most) return true;
    return !check_commitment(area.range.size(), area.mapping);
  });
}

}  // namespace

Result<> check_room(Task& task, u64 pages, const Mapping& mapping, Range replaced) {
  if (has_size_limit(task.process()) &&
      exceeds_limits(task.process(), task.space(), pages, mapping, replaced)) {
    return Error(ENOMEM);
  }
  if (mapping.shared || !(mapping.protection & PROT_WRITE)) return {};
  return check_commitment(pages, mapping);
}

Result<> check_commitment(u64 pages, const Mapping& mapping) {
  if (pages <= pool::total_pages()) [[likely]]
    return {};
  if (mapping.flags & Mapping::kNoReserve || always_overcommit.load(relaxed)) return {};
  return Error(ENOMEM);
}

Range writable_part(Task& task, Range range) {
  bool is_free =
      task.process().limit(RLIMIT_DATA) == RLIM64_INFINITY && range.size() <= pool::total_pages();
  return is_free ? range : find_writable_part(task, range);
}

bool fits_limits(const Process& process, AddressSpace& space) {
  return !has_size_limit(process) || !exceeds_limits(process, space, 0, {PROT_WRITE}, {});
}

Result<> check_may_lock(const Task& task) {
  if (task.credentials().can(CAP_IPC_LOCK) || task.process().limit(RLIMIT_MEMLOCK) != 0) return {};
  return Error(EPERM);
}

bool may_lock_more(Task& task, u64 pages) {
  u64 most = task.process().limit(RLIMIT_MEMLOCK) >> kPageShift;
  return task.credentials().can(CAP_IPC_LOCK) || task.space().locked_pages() + pages <= most;
}

[[gnu::noinline]] Result<> grow_stack(Task& task, u64 page, Use use) {
  std::optional<AddressSpace::Area> growth =
      task.space().stack_growth(page, task.process().limit(RLIMIT_STACK));
  if (!growth) return Error(ENOENT);
  u64 pages = growth->range.size();
  if (!check_room(task, pages, growth->mapping) ||
      (is_locked(growth->mapping) && !may_lock_more(task, pages))) {
    return Error(ENOENT);
  }
  return task.space().grow_stack(*growth, use);
}
