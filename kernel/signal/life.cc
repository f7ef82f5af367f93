// What fork, exec and exit do to signals.
#include "kernel/signal/process_timers.hh"
#include "kernel/signal/routing.hh"

namespace {

// Whether some thread has yet to act on a signal that stops or ends them all.
bool is_about_to_stop_or_end(Process& process) {
  for (unsigned bit : SetBits(process.signals.queue.pending())) {
    int signal = static_cast<int>(bit) + 1;
    auto will_act = [&](Task& thread) {
      return !thread.signals.blocks(signal) && stops_or_ends(thread.effect_of(signal));
    };
    if (stops_or_ends(process.effect_of(signal)) && find_thread(process, will_act)) return true;
  }
  return process.signals.acting_by_default.load();
}

}  // namespace

Result<> begin_fork(Task& parent) {
  {
    MembershipChange change;
    parent.signals.broadcast_during_fork = 0;
  }
  if (is_about_to_stop_or_end(parent.process())) {
    yield();
    return Error(ERESTARTNOINTR);
  }
  return interrupted(parent, Interrupt::kAnySignal) ? Error(ERESTARTNOINTR) : Result<>();
}

void extend_to_forks_in_progress(Process& process, int signal) {
  SignalSet cancelled = signal == SIGCONT                      ? kStopsByDefault
                        : signal_set(signal) & kStopsByDefault ? signal_set(SIGCONT)
                                                               : 0;
  process.for_each_thread([&](Task& thread) {
    SignalSet& sent = thread.signals.broadcast_during_fork;
    sent = (sent & ~cancelled) | signal_set(signal);
  });
}

void finish_fork(Process& child, const Task& parent) {
  for (unsigned bit : SetBits(parent.signals.broadcast_during_fork))
    static_cast<void>(post_signal(child, blank_signal(static_cast<int>(bit) + 1, SI_USER)));
}

void inherit_signals(Process& child, const Process& parent) {
  child.signals.actions.inherit(parent.signals.actions);
}

void inherit_signals(Task& child, const Task& parent, bool keep_alternate_stack) {
  child.signals.store_mask(parent.signals.blocked.load(relaxed));
  if (keep_alternate_stack) child.signals.alternate_stack = parent.signals.alternate_stack;
}

void reset_signals_for_exec(Task& task) {
  ProcessSignals& shared = task.process().signals;
  shared.actions.reset_for_exec();
  if (ProcessTimers* timers = shared.timers.load(relaxed)) {
    timers->delete_posix_timers();
    shared.queue.discard_timer_signals();
    task.signals.queue.discard_timer_signals();
  }
  task.signals.timer_probes = 0;
  task.signals.alternate_stack = {};
  task.signals.restart.resume = nullptr;
}

void restore_default_actions(Process& process, u64 signals) {
  process.signals.actions.reset_for_exec(signals);
}

void order_thread_to_exit(Task& task) {
  task.signals.demand(Demand::kExit);
  alert(task);
}

void release_signals(Task& task) {
  task.signals.store_mask(kAllSignals);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with offer()
  if (SignalSet offered = task.signals.offered.load()) pass_on_signals(task.process(), offered);
  // A SIGCHLD may be waiting here on the whole process's behalf.
  declare_interest(task.process(), task.signals.queue.pending(signal_set(SIGCHLD)));
  task.signals.queue.close();
  if (ProcessTimers* timers = task.process().signals.timers.load()) timers->forget(task);
}

void release_signals(Process& process) {
  if (ProcessTimers* timers = process.signals.timers.load(relaxed)) {
    process.signals.timers.store(nullptr, relaxed);
    timers->destroy();
  }
  process.signals.queue.close();
}
