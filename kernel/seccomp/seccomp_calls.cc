// seccomp: binding a thread, or all of a process's, to a filter.
#include "kernel/log/unimplemented.hh"
#include "kernel/seccomp/filters.hh"
#include "kernel/syscall/syscall.hh"

namespace {

// The caller holds Process::threads.
void bind(Task& thread, Filters& filters) {
  thread.call_filters = Ref<Refcounted>(filters);
  thread.signals.demand(Demand::kFiltered);
  alert(thread);
}

// Whether the other has all of these filters, as its oldest.
bool is_extended_by(Borrowed<Filters> filters, const Filters& other) {
  if (!filters) return true;
  size_t count = filters->newest_first.size(), others = other.newest_first.size();
  return count > 0 && count <= others &&
         filters->newest_first[0].get() == other.newest_first[others - count].get();
}

// ENOMEM if together they would be too long, by Linux's measure.
Result<Ref<Filters>> with_filter(const Task& task, Ref<Filter> filter) {
  constexpr size_t kMostInstructions = 1 << 15, kPenalty = 4;
  std::span<const Ref<Filter>> older;
  if (Borrowed<Filters> old = Filters::of(task))
    older = {old->newest_first.data(), old->newest_first.size()};
  size_t length = filter->length();
  for (const Ref<Filter>& each : older) length += each->length() + kPenalty;
  if (length > kMostInstructions) return Error(ENOMEM);

  Ref<Filters> filters = TRY(make_ref<Filters>());
  filters->newest_first = TRY(HeapArray<Ref<Filter>>::create(older.size() + 1));
  filters->newest_first[0] = std::move(filter);
  std::ranges::copy(older, filters->newest_first.begin() + 1);
  filters->forbids_new_privileges = forgoes_new_privileges(task);
  return filters;
}

// Returns the ID of a thread that has filters of its own, having changed nothing, or else zero.
Result<int> install(Task& task, Ref<Filter> filter, bool for_all_threads) {
  auto threads = task.process().threads.lock();
  if (seccomp_mode_of(task) == SECCOMP_MODE_STRICT) return Error(EINVAL);
  Ref<Filters> filters = TRY(with_filter(task, std::move(filter)));
  if (!for_all_threads) return bind(task, *filters), 0;
  for (ThreadLink& link : threads->live) {
    auto& thread = static_cast<Task&>(link);
    if (!thread.exiting.load() && !is_extended_by(Filters::of(thread), *filters))
      return thread.local_tid;
  }
  for (ThreadLink& link : threads->live) bind(static_cast<Task&>(link), *filters);
  return 0;
}

Result<long> add_filter(Task& task, u32 flags, UserIn<sock_fprog> given) {
  // No task has mitigations for speculation, so each is as SPEC_ALLOW asks.
  constexpr u32 kSupported = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH |
                             SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  if (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER)
    return UNIMPLEMENTED(EINVAL, "seccomp", "handing system calls to another program");
  if (flags & ~kSupported) return Error(EINVAL);
  sock_fprog program = TRY(given.load());
  if (program.len == 0 || program.len > BPF_MAXINSNS) return Error(EINVAL);
  if (!forgoes_new_privileges(task) && !task.credentials().can(CAP_SYS_ADMIN)) return Error(EACCES);
  if (!program.filter) return Error(EINVAL);
  auto code = TRY(HeapArray<sock_filter>::create(program.len));
  TRY(UserIn<sock_filter>(reinterpret_cast<u64>(program.filter)).read(code.data(), code.size()));

  bool for_all_threads = flags & SECCOMP_FILTER_FLAG_TSYNC;
  Ref<Filter> filter = TRY(Filter::create(std::move(code), flags & SECCOMP_FILTER_FLAG_LOG));
  if (int refuser = TRY(install(task, std::move(filter), for_all_threads)))
    return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? Error(ESRCH) : Result<long>(refuser);
  // No thread may start another call unfiltered once this returns.
  if (for_all_threads && task.process().threads.lock()->count > 1) await_grace_period();
  return 0;
}

Result<long> become_strict(Task& task) {
  Ref<Filters> none = TRY(make_ref<Filters>());
  auto threads = task.process().threads.lock();
  if (task.call_filters) return Error(EINVAL);
  bind(task, *none);
  return 0;
}

Result<long> check_action(u32 action) {
  constexpr u32 kActions[] = {SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP,
                              SECCOMP_RET_ERRNO,        SECCOMP_RET_TRACE,       SECCOMP_RET_LOG,
                              SECCOMP_RET_ALLOW};
  if (action == SECCOMP_RET_USER_NOTIF)
    return UNIMPLEMENTED(EOPNOTSUPP, "seccomp", "handing system calls to another program");
  return std::ranges::count(kActions, action) ? Result<long>(0) : Error(EOPNOTSUPP);
}

}  // namespace

Result<long> set_seccomp_mode(Task& task, u64 mode, u64 program) {
  if (mode == SECCOMP_MODE_STRICT) return become_strict(task);
  if (mode != SECCOMP_MODE_FILTER) return Error(EINVAL);
  return add_filter(task, 0, UserIn<sock_fprog>(program));
}

REPEATABLE_SYSCALL(seccomp, u32 operation, u32 flags, u64 argument) {
  if (operation == SECCOMP_SET_MODE_FILTER)
    return add_filter(task, flags, UserIn<sock_fprog>(argument));
  if (flags) return Error(EINVAL);
  switch (operation) {
    case SECCOMP_SET_MODE_STRICT: return argument ? Error(EINVAL) : become_strict(task);
    case SECCOMP_GET_ACTION_AVAIL: return check_action(TRY(UserIn<u32>(argument).load()));
    case SECCOMP_GET_NOTIF_SIZES:
      return UNIMPLEMENTED(EINVAL, "seccomp", "handing system calls to another program");
    default: return Error(EINVAL);
  }
}
