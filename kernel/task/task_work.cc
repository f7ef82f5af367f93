#include "kernel/task/task_work.hh"

#include "kernel/arch/cpu/trap.hh"
#include "kernel/task/task.hh"

PER_CORE static PerCore<TaskWork*> waiting_work;

void add_task_work(Ref<TaskWork> work) {
  Task* task = running_task();
  if (!task || task->exiting) return;
  work->tid_ = task->tid;
  work->next_ = waiting_work.get();
  waiting_work.set(work.leak());
  request_attention();
}

[[gnu::noinline]] void TaskWork::run_each(TaskWork* next) {
  waiting_work.set(nullptr);
  while (auto work = Ref<TaskWork>::adopt(next)) {
    next = work->next_;
    if (work->tid_ == current_task().tid) work->run();
  }
}

void run_task_work() {
  if (TaskWork* first = waiting_work.get()) [[unlikely]]
    TaskWork::run_each(first);
}
