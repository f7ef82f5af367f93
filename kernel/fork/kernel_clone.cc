#include "kernel/fork/kernel_clone.hh"

#include <linux/sched.h>

#include "kernel/fork/task_builder.hh"
#include "kernel/signal/signal.hh"
#include "kernel/task/hooks.hh"

Result<Task*> clone_for_kernel(Task& parent) {
  constexpr u64 kFlags =
      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
  TaskBuilder child;
  TRY(child.create_thread(parent));
  ThreadSet& threads = parent.process().threads;
  parent.fds().share();
  child->fd_table = threads.share(parent.fds());
  child->fs_context = threads.share(parent.fs());
  TRY(clone_hooks.try_call(parent, child.task(), kFlags));
  TRY(parent.space().prepare_for_threads());
  child->address_space = threads.share(parent.space());

  child->context.reset_user_frame(0, 0);
  child->context.vectors_are_initial = true;
  child->signals.store_mask(kAllSignals & ~(signal_set(SIGKILL) | signal_set(SIGSTOP)));
  TRY(child.publish_thread(parent));
  return &child.task();
}
