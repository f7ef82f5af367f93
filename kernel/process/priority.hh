// What niceness and the scheduling policies have in common.
#pragma once

#include "kernel/task/task.hh"

// The form of a niceness that getpriority and RLIMIT_NICE use, from 1 to 40.
inline int inverted_nice(int nice) { return PRIO_MAX - nice; }

inline bool may_have_nice(const Task& caller, const Task& target, int nice) {
  return caller.credentials().can(CAP_SYS_NICE) ||
         static_cast<u64>(inverted_nice(nice)) <= target.process().limit(RLIMIT_NICE);
}

// Zero stands for the thread's default. One under a real-time policy keeps none.
inline void set_timer_slack(Task& task, u64 slack) {
  task.timer_slack = task.own_rank ? 0 : slack ?: task.default_timer_slack;
}
