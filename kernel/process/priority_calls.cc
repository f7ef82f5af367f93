// Niceness, and priorities for I/O.
#include <linux/ioprio.h>

#include "kernel/process/priority.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/targets.hh"

namespace {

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
  } else if (which == PRIO_PGRP) {
    who = id_from_caller(who);
  }
  Result<> outcome = Error(ESRCH);
  auto visit_threads = [&](Process& process) {
    if (!sees(caller.process(), process)) return;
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

Result<> set_nice(const Task& caller, Task& target, int nice) {
  if (!may_reschedule(caller, target)) return Error(EPERM);
  nice = std::clamp(nice, PRIO_MIN, PRIO_MAX - 1);
  if (nice < target.nice && !may_have_nice(caller, target, nice)) return Error(EACCES);
  target.set_priority(target.policy, nice);
  return {};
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
  return inverted_nice(std::min(nice, PRIO_MAX - 1));
}

SYSCALL(setpriority, int which, int who, int nice) {
  Result<> outcome;
  TRY(for_each_named(task, which, who, [&](Task& target) {
    Result<> set = set_nice(task, target, nice);
    if (!set) outcome = set;
  }));
  return zero_or_error(outcome);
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
