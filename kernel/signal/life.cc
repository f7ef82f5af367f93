// What fork, exec and exit do to signals.
#include "kernel/signal/routing.hh"
#include "kernel/time/process_timers.hh"

void inherit_signals(Process& child, const Process& parent) {
  child.signals.actions.inherit(parent.signals.actions);
}

void inherit_signals(Task& child, const Task& parent, bool keep_alternate_stack) {
  child.signals.blocked.store(parent.signals.blocked.load(relaxed), relaxed);
  if (keep_alternate_stack) child.signals.alternate_stack = parent.signals.alternate_stack;
}

void reset_signals_for_exec(Task& task) {
  ProcessSignals& shared = task.process().signals;
  shared.actions.reset_for_exec();
  if (ProcessTimers* timers = shared.timers.load(relaxed)) timers->delete_posix_timers();
  task.signals.alternate_stack = {};
  task.signals.restart.resume = nullptr;
}

void restore_default_actions(Process& process, u64 signals) {
  process.signals.actions.restore_defaults(signals);
}

void order_thread_to_exit(Task& task) {
  task.signals.must_exit.store(true);
  alert(task);
}

void release_signals(Task& task) {
  task.signals.blocked.store(kAllSignals);
  pass_on_signals(task.process(), kAllSignals);
  // A SIGCHLD may be waiting here on the whole process's behalf.
  declare_interest(task.process(), task.signals.queue.pending());
  task.signals.queue.close();
}

void release_signals(Process& process) {
  if (ProcessTimers* timers = process.signals.timers.load(relaxed)) {
    process.signals.timers.store(nullptr, relaxed);
    timers->destroy();
  }
  process.signals.queue.close();
}
