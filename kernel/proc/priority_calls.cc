// Niceness and scheduling policies. There are no real-time policies: asking for one gives EPERM,
// as it does on Linux where RLIMIT_RTPRIO forbids them.
#include <linux/sched.h>

#include "kernel/proc/syscall.hh"
#include "kernel/proc/targets.hh"
#include "kernel/time/units.hh"

namespace {

constexpr int kHighestRealTimePriority = 99;

// The form of a niceness that getpriority and RLIMIT_NICE use, from 1 to 40.
int rank_of(int nice) { return PRIO_MAX - nice; }

bool may_reschedule(const Task& caller, const Task& target) {
  const Credentials& own = caller.credentials();
  Borrowed<const Credentials> other = credentials_of(target);
  return own.privileged() || (other && (other->user.real == own.user.effective ||
                                        other->user.effective == own.user.effective));
}

// Calls visit(Task&) for the tasks that getpriority and setpriority name. ESRCH if there are none.
Result<> for_each_named(Task& caller, int which, int who, auto visit) {
  if (which == PRIO_PROCESS) {
    visit(*TRY(task_named(caller, who)));
    return {};
  }
  if (which != PRIO_PGRP && which != PRIO_USER) return Error(EINVAL);
  auto id_of = [&](Process& process) -> int {
    if (which == PRIO_USER) return user_ids_of(process).real;
    Borrowed<ProcessGroup> group = process.group();
    return group ? group->id() : 0;
  };
  if (who == 0) who = id_of(caller.process());
  Result<> outcome = Error(ESRCH);
  for_each_process([&](Process& process) {
    if (id_of(process) != who) return;
    process.for_each_thread(visit);
    outcome = {};
  });
  return outcome;
}

Result<> set_nice(const Task& caller, Task& target, int nice) {
  if (!may_reschedule(caller, target)) return Error(EPERM);
  if (nice < target.nice && !caller.credentials().privileged() &&
      static_cast<u64>(rank_of(nice)) > target.process().limit(RLIMIT_NICE)) {
    return Error(EACCES);
  }
  target.nice = nice;
  return {};
}

Result<bool> is_real_time(int policy) {
  if (policy == SCHED_FIFO || policy == SCHED_RR) return true;
  if (policy == SCHED_NORMAL || policy == SCHED_BATCH || policy == SCHED_IDLE) return false;
  return Error(EINVAL);
}

Result<Borrowed<Task>> scheduled_task(Task& caller, int tid) {
  if (tid < 0) return Error(EINVAL);
  return task_named(caller, tid);
}

Result<long> set_policy(Task& caller, int tid, std::optional<int> policy, UserIn<int> parameter) {
  if (!parameter) return Error(EINVAL);
  int priority = TRY(parameter.load());
  Borrowed<Task> target = TRY(scheduled_task(caller, tid));
  bool real_time = TRY(is_real_time(policy.value_or(target->policy)));
  if (priority < 0 || priority > kHighestRealTimePriority || real_time != (priority != 0)) {
    return Error(EINVAL);
  }
  if (real_time || !may_reschedule(caller, *target)) return Error(EPERM);
  if (policy) target->policy = *policy;
  return 0;
}

}  // namespace

SYSCALL(getpriority, int which, int who) {
  int nice = PRIO_MAX;
  TRY(for_each_named(task, which, who, [&](Task& it) { nice = std::min(nice, it.nice); }));
  return rank_of(std::min(nice, PRIO_MAX - 1));
}

SYSCALL(setpriority, int which, int who, int nice) {
  Result<> outcome;
  TRY(for_each_named(task, which, who, [&](Task& target) {
    Result<> set = set_nice(task, target, std::clamp(nice, PRIO_MIN, PRIO_MAX - 1));
    if (!set) outcome = set;
  }));
  return zero_or_error(outcome);
}

SYSCALL(sched_getscheduler, int tid) { return TRY(scheduled_task(task, tid))->policy; }

SYSCALL(sched_setscheduler, int tid, int policy, UserIn<int> parameter) {
  return set_policy(task, tid, policy, parameter);
}

SYSCALL(sched_getparam, int tid, UserOut<int> parameter) {
  if (!parameter) return Error(EINVAL);
  TRY(scheduled_task(task, tid));
  return zero_or_error(parameter.store(0));
}

SYSCALL(sched_setparam, int tid, UserIn<int> parameter) {
  return set_policy(task, tid, std::nullopt, parameter);
}

SYSCALL(sched_get_priority_min, int policy) { return TRY(is_real_time(policy)) ? 1 : 0; }

SYSCALL(sched_get_priority_max, int policy) {
  return TRY(is_real_time(policy)) ? kHighestRealTimePriority : 0;
}

SYSCALL(sched_rr_get_interval, int tid, UserOut<timespec> slice) {
  TRY(scheduled_task(task, tid));
  return zero_or_error(slice.store(to_timespec(kTick)));
}
