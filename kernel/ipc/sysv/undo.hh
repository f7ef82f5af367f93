// SEM_UNDO, as the life of a task needs it. An undo list is carried out when the last task that
// shares it leaves it. None of these costs anything for threads that never use one.
#pragma once

#include <linux/sched.h>

#include "kernel/task/task.hh"

Result<> share_undo_list(Task& child, Task& parent);
Result<> give_new_undo_list(Task& child);
inline Result<> inherit_undo_list(Task& child, Task& parent, u64 clone_flags) {
  bool is_thread = clone_flags & CLONE_THREAD;
  if (!(clone_flags & CLONE_SYSVSEM)) return is_thread ? give_new_undo_list(child) : Result<>();
  return is_thread && !parent.undo_list ? Result<>() : share_undo_list(child, parent);
}
Result<> unshare_undo_list(Task& task);

// The task is exiting, and is still among its process's threads.
void leave_undo_list_slowly(Task& task);
inline void leave_undo_list(Task& task) {
  if (task.undo_list || task.process().undo_list.load()) [[unlikely]]
    leave_undo_list_slowly(task);
}
