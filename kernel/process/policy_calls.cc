// Scheduling policies, and real-time priorities.
#include <linux/sched.h>
#include <linux/sched/types.h>

#include "kernel/futex/futex.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/process/priority.hh"
#include "kernel/sched/real_time.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"
#include "kernel/time/units.hh"

namespace {

Result<bool> has_priorities(int policy) {
  if (policy == SCHED_FIFO || policy == SCHED_RR) return true;
  if (policy == SCHED_NORMAL || policy == SCHED_BATCH || policy == SCHED_IDLE ||
      policy == SCHED_DEADLINE) {
    return false;
  }
  return Error(EINVAL);
}

Result<Borrowed<Task>> scheduled_task(Task& caller, int tid) {
  if (tid < 0) return Error(EINVAL);
  return task_named(caller, tid);
}

// Anyone may lower a real-time priority.
bool exceeds_real_time_limit(const Task& target, const sched_attr& wanted) {
  u64 limit = target.process().limit(RLIMIT_RTPRIO);
  if (wanted.sched_priority && !limit && static_cast<int>(wanted.sched_policy) != target.policy)
    return true;
  return wanted.sched_priority > std::max<u64>(limit, target.own_rank);
}

Result<> check_permission(const Task& caller, const Task& target, const sched_attr& wanted) {
  if (caller.credentials().can(CAP_SYS_NICE)) return {};
  int policy = static_cast<int>(wanted.sched_policy);
  bool is_fair = policy == SCHED_NORMAL || policy == SCHED_BATCH;
  bool refused = !may_reschedule(caller, target) || policy == SCHED_DEADLINE ||
                 exceeds_real_time_limit(target, wanted) ||
                 (is_fair && wanted.sched_nice < target.nice &&
                  !may_have_nice(caller, target, wanted.sched_nice)) ||
                 (target.policy == SCHED_IDLE && policy != SCHED_IDLE &&
                  !may_have_nice(caller, target, target.nice)) ||
                 (target.resets_on_fork && !(wanted.sched_flags & SCHED_FLAG_RESET_ON_FORK));
  return refused ? Error(EPERM) : Result<>();
}

sched_attr attributes_of(const Task& task) {
  return {.sched_policy = static_cast<u32>(task.policy),
          .sched_flags = task.resets_on_fork ? SCHED_FLAG_RESET_ON_FORK : 0U,
          .sched_nice = task.own_rank ? 0 : task.nice,
          .sched_priority = task.own_rank,
          .sched_runtime = task.own_rank ? 0 : u64{kTick}};
}

// The lock keeps the policy and the priority together when several callers change one thread.
void apply(Task& target, int policy, int nice, unsigned priority) {
  Holding holding(target.policy_lock);
  bool changes_class = !priority != !target.own_rank;
  target.set_priority(policy, nice);
  set_own_rank(target, priority);
  if (changes_class) set_timer_slack(target, 0);
}

Result<long> set_attributes(const Task& caller, Task& target, const sched_attr& wanted) {
  int policy = static_cast<int>(wanted.sched_policy);
  bool real_time = TRY(has_priorities(policy));
  if (wanted.sched_flags & ~SCHED_FLAG_ALL || wanted.sched_priority > kHighestRank ||
      real_time != (wanted.sched_priority != 0) ||
      (policy == SCHED_DEADLINE && !wanted.sched_deadline)) {
    return Error(EINVAL);
  }
  TRY(check_permission(caller, target, wanted));
  if (policy == SCHED_DEADLINE) return UNIMPLEMENTED(EINVAL, "sched_setattr", "SCHED_DEADLINE");
  if (wanted.sched_flags & SCHED_FLAG_UTIL_CLAMP)
    return UNIMPLEMENTED(EOPNOTSUPP, "sched_setattr", "clamps on utilisation");
  bool is_fair = !real_time && policy != SCHED_IDLE;
  if (is_fair && wanted.sched_runtime && wanted.sched_runtime != kTick)
    return UNIMPLEMENTED(EINVAL, "sched_setattr", "time slices of other lengths");

  target.resets_on_fork = wanted.sched_flags & SCHED_FLAG_RESET_ON_FORK;
  if (wanted.sched_flags & SCHED_FLAG_KEEP_PARAMS) return 0;
  apply(target, policy, is_fair ? wanted.sched_nice : target.nice, wanted.sched_priority);
  return 0;
}

Result<long> set_policy(Task& caller, int tid, std::optional<int> policy, UserIn<int> parameter) {
  if (!parameter || tid < 0 || policy.value_or(0) < 0) return Error(EINVAL);
  int priority = TRY(parameter.load());
  Task& target = *TRY(task_named(caller, tid));
  sched_attr wanted = attributes_of(target);
  wanted.sched_nice = target.nice;
  wanted.sched_priority = priority;
  if (policy) {
    wanted.sched_policy = *policy & ~SCHED_RESET_ON_FORK;
    wanted.sched_flags = *policy & SCHED_RESET_ON_FORK ? SCHED_FLAG_RESET_ON_FORK : 0;
  }
  return set_attributes(caller, target, wanted);
}

// A program whose size will not do is told the kernel's.
Result<sched_attr> load_attributes(UserIn<u8> given) {
  u32 size = TRY(UserIn<u32>(given.address()).load()) ?: SCHED_ATTR_SIZE_VER0;
  sched_attr wanted{};
  Result<> read = Error(E2BIG);
  if (size >= SCHED_ATTR_SIZE_VER0 && size <= kPageSize)
    read = read_extensible(wanted, given, size);
  if (read.error() == E2BIG) static_cast<void>(UserOut<u32>(given.address()).store(sizeof wanted));
  TRY(read);
  if (wanted.sched_flags & SCHED_FLAG_UTIL_CLAMP && size < SCHED_ATTR_SIZE_VER1)
    return Error(EINVAL);
  if (static_cast<int>(wanted.sched_policy) < 0) return Error(EINVAL);
  wanted.sched_nice = std::clamp(wanted.sched_nice, PRIO_MIN, PRIO_MAX - 1);
  return wanted;
}

}  // namespace

SYSCALL(sched_getscheduler, int tid) {
  Borrowed<Task> target = TRY(scheduled_task(task, tid));
  return target->policy | (target->resets_on_fork ? SCHED_RESET_ON_FORK : 0);
}

SYSCALL(sched_setscheduler, int tid, int policy, UserIn<int> parameter) {
  return set_policy(task, tid, policy, parameter);
}

SYSCALL(sched_getparam, int tid, UserOut<int> parameter) {
  if (!parameter) return Error(EINVAL);
  return zero_or_error(parameter.store(TRY(scheduled_task(task, tid))->own_rank));
}

SYSCALL(sched_setparam, int tid, UserIn<int> parameter) {
  return set_policy(task, tid, std::nullopt, parameter);
}

SYSCALL(sched_getattr, int tid, UserOut<u8> out, unsigned size, unsigned flags) {
  if (!out || flags || size < SCHED_ATTR_SIZE_VER0 || size > kPageSize) return Error(EINVAL);
  sched_attr attributes = attributes_of(*TRY(scheduled_task(task, tid)));
  attributes.size = std::min<u32>(size, sizeof attributes);
  if (!is_user_range(out.address(), size)) return Error(EFAULT);
  return zero_or_error(out.write(reinterpret_cast<u8*>(&attributes), attributes.size));
}

SYSCALL(sched_setattr, int tid, UserIn<u8> given, unsigned flags) {
  if (!given || tid < 0 || flags) return Error(EINVAL);
  sched_attr wanted = TRY(load_attributes(given));
  Task& target = *TRY(task_named(task, tid));
  sched_attr present = attributes_of(target);
  if (wanted.sched_flags & SCHED_FLAG_KEEP_POLICY) {
    wanted.sched_policy = present.sched_policy;
    wanted.sched_flags = (wanted.sched_flags & ~SCHED_FLAG_RESET_ON_FORK) | present.sched_flags;
  }
  if (wanted.sched_flags & SCHED_FLAG_KEEP_PARAMS) {
    wanted.sched_nice = present.sched_nice;
    wanted.sched_priority = present.sched_priority ?: wanted.sched_priority;
    wanted.sched_runtime = present.sched_runtime;
  }
  return set_attributes(task, target, wanted);
}

SYSCALL(sched_get_priority_min, int policy) { return TRY(has_priorities(policy)) ? 1 : 0; }

SYSCALL(sched_get_priority_max, int policy) {
  return TRY(has_priorities(policy)) ? kHighestRank : 0;
}

SYSCALL(sched_rr_get_interval, int tid, UserOut<timespec> slice) {
  int policy = TRY(scheduled_task(task, tid))->policy;
  Nanoseconds length = policy == SCHED_FIFO ? 0 : policy == SCHED_RR ? kRoundRobinSlice : kTick;
  return zero_or_error(slice.store(to_timespec(length)));
}
