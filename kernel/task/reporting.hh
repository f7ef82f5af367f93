// For a call that takes an event, such as a signal or a child's end, and then reports it. If the
// report cannot be made, the call leaves the event where it is.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/task/task.hh"

// Null wants no report. A page that is not loaded yet will get a deferred write.
template <class T>
bool can_report_to(Task& task, UserOut<T> out) {
  return !out || out.probe() || std::exchange(task.blocker, nullptr);
}
