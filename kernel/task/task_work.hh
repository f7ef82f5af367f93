// Work that code which must not sleep leaves for the running task, to do before its call returns.
#pragma once

#include "kernel/sync/refcache.hh"

class TaskWork : public Refcounted {
 public:
  // It may sleep.
  virtual void run() = 0;

 protected:
  TaskWork() : Refcounted(Mode::kEager) {}

 private:
  friend void add_task_work(Ref<TaskWork> work);
  friend void run_task_work();
  static void run_each(TaskWork* next);

  int tid_ = 0;
  TaskWork* next_ = nullptr;  // counted
};

// The work waits with the core, so it may be dropped if the task gives the core up before it
// returns. A task that is exiting, or a kernel thread, drops it at once.
void add_task_work(Ref<TaskWork> work);
void run_task_work();
