// Niceness and scheduling policies, of which none is real-time.
#include <linux/ioprio.h>
#include <linux/sched.h>
#include <linux/sched/types.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/extensible.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/targets.hh"
#include "kernel/time/units.hh"

namespace {

constexpr int kHighestRealTimePriority = 99;

// The form of a niceness that getpriority and RLIMIT_NICE use, from 1 to 40.
int rank_of(int nice) { return PRIO_MAX - nice; }

// Calls visit(Task&) for the tasks that getpriority and setpriority name. ESRCH if there are none.
Result<> for_each_named(Task& caller, int which, int who, auto visit) {
  if (which == PRIO_PROCESS) {
    visit(*TRY(task_named(caller, who)));
    return {};
  }
  if (which != PRIO_PGRP && which != PRIO_USER) return Error(EINVAL);
  if (who == 0) {
    who = which == PRIO_PGRP ? caller.process().group()->id()
                             : static_cast<int>(caller.credentials().user.real);
  }
  Result<> outcome = Error(ESRCH);
  auto visit_threads = [&](Process& process) {
    auto consider = [&](Task& thread) {
      if (which == PRIO_USER && thread.credentials().user.real != static_cast<u32>(who)) return;
      visit(thread);
      outcome = {};
    };
    process.for_each_thread(consider);
    // Acquire: pairs with leave_process().
    if (Task* ended = process.ended_first_thread.load(acquire)) consider(*ended);
  };
  MembershipFreeze freeze;
  which == PRIO_PGRP ? for_each_member(who, visit_threads) : for_each_process(visit_threads);
  return outcome;
}

bool may_have_nice(const Task& caller, const Task& target, int nice) {
  return caller.credentials().can(CAP_SYS_NICE) ||
         static_cast<u64>(rank_of(nice)) <= target.process().limit(RLIMIT_NICE);
}

Result<> set_nice(const Task& caller, Task& target, int nice) {
  if (!may_reschedule(caller, target)) return Error(EPERM);
  nice = std::clamp(nice, PRIO_MIN, PRIO_MAX - 1);
  if (nice < target.nice && !may_have_nice(caller, target, nice)) return Error(EACCES);
  target.set_priority(target.policy, nice);
  return {};
}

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

Error refuse_real_time() {
  return UNIMPLEMENTED(EINVAL, "sched_setscheduler sched_setattr", "real-time scheduling");
}

Result<> check_permission(const Task& caller, const Task& target, const sched_attr& wanted) {
  if (caller.credentials().can(CAP_SYS_NICE)) return {};
  int policy = static_cast<int>(wanted.sched_policy);
  bool is_fair = policy == SCHED_NORMAL || policy == SCHED_BATCH;
  bool refused = !may_reschedule(caller, target) || policy == SCHED_DEADLINE ||
                 wanted.sched_priority > target.process().limit(RLIMIT_RTPRIO) ||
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
          .sched_nice = task.nice,
          .sched_runtime = kTick};
}

Result<long> set_attributes(const Task& caller, Task& target, const sched_attr& wanted) {
  int policy = static_cast<int>(wanted.sched_policy);
  bool real_time = TRY(has_priorities(policy));
  if (wanted.sched_flags & ~SCHED_FLAG_ALL || wanted.sched_priority > kHighestRealTimePriority ||
      real_time != (wanted.sched_priority != 0) ||
      (policy == SCHED_DEADLINE && !wanted.sched_deadline)) {
    return Error(EINVAL);
  }
  TRY(check_permission(caller, target, wanted));
  if (real_time || policy == SCHED_DEADLINE) return refuse_real_time();
  if (wanted.sched_flags & SCHED_FLAG_UTIL_CLAMP)
    return UNIMPLEMENTED(EOPNOTSUPP, "sched_setattr", "clamps on utilisation");
  if (policy != SCHED_IDLE && wanted.sched_runtime && wanted.sched_runtime != kTick)
    return UNIMPLEMENTED(EINVAL, "sched_setattr", "time slices of other lengths");

  target.resets_on_fork = wanted.sched_flags & SCHED_FLAG_RESET_ON_FORK;
  if (wanted.sched_flags & SCHED_FLAG_KEEP_PARAMS) return 0;
  target.set_priority(policy, policy == SCHED_IDLE ? target.nice : wanted.sched_nice);
  return 0;
}

Result<long> set_policy(Task& caller, int tid, std::optional<int> policy, UserIn<int> parameter) {
  if (!parameter || tid < 0 || policy.value_or(0) < 0) return Error(EINVAL);
  int priority = TRY(parameter.load());
  Task& target = *TRY(task_named(caller, tid));
  sched_attr wanted = attributes_of(target);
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

// The calls on I/O priority name tasks in the same three ways, by other numbers.
int as_priority_target(unsigned which) {
  return static_cast<int>(which - IOPRIO_WHO_PROCESS + PRIO_PROCESS);
}

Result<> check_io_priority(const Task& caller, u16 priority) {
  unsigned kind = IOPRIO_PRIO_CLASS(priority), level = priority % IOPRIO_NR_LEVELS;
  if (kind == IOPRIO_CLASS_RT && !caller.credentials().can(CAP_SYS_NICE)) return Error(EPERM);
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

SYSCALL(sched_getscheduler, int tid) {
  Borrowed<Task> target = TRY(scheduled_task(task, tid));
  return target->policy | (target->resets_on_fork ? SCHED_RESET_ON_FORK : 0);
}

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
    wanted.sched_runtime = present.sched_runtime;
  }
  return set_attributes(task, target, wanted);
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
    const Credentials& own = task.credentials();
    u32 owner = target.credentials().user.real;
    if (own.can(CAP_SYS_NICE) ||
        ((owner == own.user.real || owner == own.user.effective) && !outranks(target, task))) {
      target.io_priority = priority;
    } else {
      refused = true;
    }
  }));
  return refused ? Error(EPERM) : Result<long>(0);
}

SYSCALL(sched_get_priority_min, int policy) { return TRY(has_priorities(policy)) ? 1 : 0; }

SYSCALL(sched_get_priority_max, int policy) {
  return TRY(has_priorities(policy)) ? kHighestRealTimePriority : 0;
}

SYSCALL(sched_rr_get_interval, int tid, UserOut<timespec> slice) {
  TRY(scheduled_task(task, tid));
  return zero_or_error(slice.store(to_timespec(kTick)));
}
