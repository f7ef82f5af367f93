// Choosing a process to kill when memory has run out.
#pragma once

#include "kernel/task/task.hh"

// The pages that it holds, plus its adjustment in thousandths of memory. Nothing if it is never
// to be killed.
std::optional<i64> oom_badness(Process& process);

struct OomVictim {
  Ref<Process> process;
  i64 badness = 0;
  u64 total = 0;  // of all the processes considered

  // It does nothing if there is none.
  void kill() const;
};
// `task` is the one that found no memory. It has safe points.
OomVictim choose_oom_victim(const Task& task);
