// Niceness and scheduling policies, of which none is real-time.
#include <linux/ioprio.h>
#include <linux/sched.h>
#include <linux/sched/types.h>

#include "kernel/proc/lacking.hh"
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
  nice = std::clamp(nice, PRIO_MIN, PRIO_MAX - 1);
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

Result<> check_policy(const Task& caller, const Task& target, int policy, u32 priority) {
  bool real_time = TRY(is_real_time(policy));
  if (priority > kHighestRealTimePriority || real_time != (priority != 0)) return Error(EINVAL);
  if (!may_reschedule(caller, target)) return Error(EPERM);
  if (!real_time) return {};
  if (!caller.credentials().privileged() && priority > target.process().limit(RLIMIT_RTPRIO)) {
    return Error(EPERM);
  }
  return LACKING(EINVAL, "sched_setscheduler sched_setattr", "real-time scheduling");
}

Result<long> set_policy(Task& caller, int tid, std::optional<int> policy, UserIn<int> parameter) {
  if (!parameter) return Error(EINVAL);
  int priority = TRY(parameter.load());
  Borrowed<Task> target = TRY(scheduled_task(caller, tid));
  TRY(check_policy(caller, *target, policy.value_or(target->policy), priority));
  if (policy) target->policy = *policy;
  return 0;
}

// The calls on I/O priority name tasks in the same three ways, by other numbers.
int as_priority_target(unsigned which) {
  return static_cast<int>(which - IOPRIO_WHO_PROCESS + PRIO_PROCESS);
}

Result<> check_io_priority(const Task& caller, u16 priority) {
  unsigned kind = IOPRIO_PRIO_CLASS(priority), level = IOPRIO_PRIO_DATA(priority);
  if (kind == IOPRIO_CLASS_RT && !caller.credentials().privileged()) return Error(EPERM);
  if (kind > IOPRIO_CLASS_IDLE || (kind == IOPRIO_CLASS_NONE && level)) return Error(EINVAL);
  return {};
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
    Result<> set = set_nice(task, target, nice);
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

SYSCALL(sched_getattr, int tid, UserOut<u8> out, unsigned size, unsigned flags) {
  if (!out || flags || size < SCHED_ATTR_SIZE_VER0 || size > kPageSize) return Error(EINVAL);
  Borrowed<Task> target = TRY(scheduled_task(task, tid));
  sched_attr attributes = {.size = std::min<u32>(size, sizeof attributes),
                           .sched_policy = static_cast<u32>(target->policy),
                           .sched_nice = target->nice,
                           .sched_runtime = kTick};
  return zero_or_error(out.write(reinterpret_cast<u8*>(&attributes), attributes.size));
}

SYSCALL(sched_setattr, int tid, UserIn<u8> given, unsigned flags) {
  if (!given || flags) return Error(EINVAL);
  sched_attr wanted{};
  TRY(given.read(reinterpret_cast<u8*>(&wanted), SCHED_ATTR_SIZE_VER0));
  if (wanted.size && (wanted.size < SCHED_ATTR_SIZE_VER0 || wanted.size > kPageSize)) {
    return Error(E2BIG);
  }
  if (wanted.sched_flags) return LACKING(EINVAL, "sched_setattr", "scheduling flags");
  Borrowed<Task> target = TRY(scheduled_task(task, tid));
  TRY(check_policy(task, *target, wanted.sched_policy, wanted.sched_priority));
  if (wanted.sched_policy != SCHED_IDLE && !set_nice(task, *target, wanted.sched_nice)) {
    return Error(EPERM);
  }
  target->policy = wanted.sched_policy;
  return 0;
}

// Nothing waits for a disk, so this priority is only remembered.
SYSCALL(ioprio_get, int which, int who) {
  u16 best = UINT16_MAX;
  TRY(for_each_named(task, as_priority_target(which), who,
                     [&](Task& it) { best = std::min(best, it.io_priority); }));
  return best;
}

SYSCALL(ioprio_set, int which, int who, u16 priority) {
  TRY(check_io_priority(task, priority));
  bool refused = false;
  TRY(for_each_named(task, as_priority_target(which), who, [&](Task& target) {
    if (may_reschedule(task, target)) {
      target.io_priority = priority;
    } else {
      refused = true;
    }
  }));
  return refused ? Error(EPERM) : Result<long>(0);
}

SYSCALL(sched_get_priority_min, int policy) { return TRY(is_real_time(policy)) ? 1 : 0; }

SYSCALL(sched_get_priority_max, int policy) {
  return TRY(is_real_time(policy)) ? kHighestRealTimePriority : 0;
}

SYSCALL(sched_rr_get_interval, int tid, UserOut<timespec> slice) {
  TRY(scheduled_task(task, tid));
  return zero_or_error(slice.store(to_timespec(kTick)));
}
