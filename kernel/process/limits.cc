#include "kernel/process/limits.hh"

#include <linux/mqueue.h>

#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

bool may_limit(const Task& caller, Process& target) {
  if (caller.credentials().can(CAP_SYS_RESOURCE) || &target == &caller.process()) return true;
  Borrowed<Task> thread = target.any_thread();
  if (!thread) thread = target.ended_first_thread.load(acquire);  // pairs with leave_process()
  Borrowed<const Credentials> other = thread ? credentials_of(*thread) : nullptr;
  return other && owns(caller.credentials(), &Credentials::Ids::real, *other);
}

Result<long> exchange_limit(Task& task, Process& target, unsigned resource,
                            std::optional<rlimit64> wanted, UserOut<rlimit64> out) {
  if (resource >= RLIM_NLIMITS) return Error(EINVAL);
  rlimit64& limit = target.limits[resource];
  rlimit64 old = limit;
  if (wanted && (wanted->rlim_cur != old.rlim_cur || wanted->rlim_max != old.rlim_max)) {
    if (wanted->rlim_cur > wanted->rlim_max) return Error(EINVAL);
    if (resource == RLIMIT_NOFILE && std::cmp_greater(wanted->rlim_max, most_descriptors.get()))
      return Error(EPERM);
    auto writers_in_turn = target.threads.lock();
    old = limit;
    if (wanted->rlim_max > old.rlim_max && !task.credentials().can(CAP_SYS_RESOURCE))
      return Error(EPERM);
    limit = *wanted;
  }
  return zero_or_error(out.store_unless_null(old));
}

}  // namespace

void set_default_limits(Process& process) {
  auto& limits = process.limits;
  u64 processes = default_user_limit();
  limits.fill({RLIM64_INFINITY, RLIM64_INFINITY});
  limits[RLIMIT_STACK].rlim_cur = _STK_LIM;
  limits[RLIMIT_CORE].rlim_cur = 0;
  limits[RLIMIT_NOFILE] = {1024, FdTable::kMaxDescriptors};
  limits[RLIMIT_NPROC] = limits[RLIMIT_SIGPENDING] = {processes, processes};
  limits[RLIMIT_MEMLOCK] = {MLOCK_LIMIT, MLOCK_LIMIT};
  limits[RLIMIT_MSGQUEUE] = {MQ_BYTES_MAX, MQ_BYTES_MAX};
  limits[RLIMIT_NICE] = limits[RLIMIT_RTPRIO] = {0, 0};
}

SYSCALL(getrlimit, unsigned resource, UserOut<rlimit64> out) {
  if (resource >= RLIM_NLIMITS) return Error(EINVAL);
  return zero_or_error(out.store(task.process().limits[resource]));
}

SYSCALL(setrlimit, unsigned resource, UserIn<rlimit64> wanted) {
  return exchange_limit(task, task.process(), resource, TRY(wanted.load()), {});
}

[[gnu::flatten]] SYSCALL(prlimit64, int pid, unsigned resource, UserIn<rlimit64> given,
                         UserOut<rlimit64> old) {
  std::optional<rlimit64> wanted;
  if (given) wanted = TRY(given.load());
  Borrowed<Process> target = pid ? process_meant_by(task, pid) : &task.process();
  if (!target) return Error(ESRCH);
  if (!may_limit(task, *target)) return Error(EPERM);
  return exchange_limit(task, *target, resource, wanted, old);
}
