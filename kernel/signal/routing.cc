#include "kernel/signal/routing.hh"

#include "kernel/time/process_timers.hh"

namespace {

SignalSet welcome_signals(const Task& task) {
  return ~task.signals.blocked.load() | task.signals.awaited.load();
}

void get_attention(Task& task) {
  if (&task == running_task.get()) {
    request_attention();
  } else {
    alert(task);
  }
}

[[gnu::noinline]] void alert_takers(Process& process, SignalSet signals) {
  auto threads = process.threads.lock();
  for (ThreadLink& link : threads->live) {
    Task& thread = static_cast<Task&>(link);
    if (SignalSet taken = signals & welcome_signals(thread)) {
      get_attention(thread);
      if (!(signals &= ~taken)) return;
    }
  }
}

// Init gets only the signals that it catches.
SignalSet without_effect(const Process& process) {
  const SignalActions& actions = process.signals.actions;
  return process.pid() == 1 ? ~actions.caught() : actions.without_effect();
}

// A blocked signal is kept, since its action may change before it is unblocked.
bool is_dropped(const Process& process, const Task* receiver, int signal) {
  SignalSet kept = receiver ? receiver->signals.blocked.load() : 0;
  return without_effect(process) & ~kept & signal_set(signal);
}

// These happen at sending, whatever the signal's action is.
void apply_job_control(Process& process, int signal) {
  if (signal == SIGCONT) continue_process(process);
  if (signal_set(signal) & kStopsByDefault) discard_signals(process, signal_set(SIGCONT));
}

}  // namespace

[[gnu::noinline, gnu::flatten]] Result<bool> post_signal(Process& process, const siginfo_t& info,
                                                         u64 limit) {
  apply_job_control(process, info.si_signo);
  Borrowed<Task> first = find_task(process.pid());
  if (!first) first = process.any_thread();
  if (is_dropped(process, first.get(), info.si_signo)) return false;
  if (!TRY(process.signals.queue.add(info, limit))) return false;

  SignalSet signal = signal_set(info.si_signo);
  if (first && welcome_signals(*first) & signal) {
    get_attention(*first);
  } else {
    pass_on_signals(process, signal);
  }
  process.signals.arrivals.wake_all();
  return true;
}

[[gnu::noinline, gnu::flatten]] Result<bool> post_signal(Task& task, const siginfo_t& info,
                                                         u64 limit) {
  Process& process = task.process();
  apply_job_control(process, info.si_signo);
  if (is_dropped(process, &task, info.si_signo)) return false;
  if (!TRY(task.signals.queue.add(info, limit))) return false;

  if (welcome_signals(task) & signal_set(info.si_signo)) get_attention(task);
  process.signals.arrivals.wake_all();
  return true;
}

// With no limit these fail only for want of memory, and then only for a real-time signal.
void send_signal(Process& process, int signal) {
  static_cast<void>(post_signal(process, blank_signal(signal, SI_KERNEL)));
}

void send_signal(Task& task, int signal) {
  static_cast<void>(post_signal(task, blank_signal(signal, SI_KERNEL)));
}

void send_signal_to_group(int group, int signal) {
  for_each_process([&](Process& process) {
    Borrowed<ProcessGroup> own = process.group();
    if (own && own->id() == group) send_signal(process, signal);
  });
}

void pass_on_signals(Process& process, SignalSet signals) {
  signals &= process.signals.queue.pending();
  if (signals) alert_takers(process, signals);
}

[[gnu::noinline]] void discard_signals(Process& process, SignalSet signals) {
  process.signals.queue.discard(signals);
  process.for_each_thread([&](Task& thread) { thread.signals.queue.discard(signals); });
}

std::optional<siginfo_t> take_signal(Task& task, SignalSet wanted) {
  ProcessSignals& shared = task.process().signals;
  SignalQueue& queue = task.signals.queue.pending() & wanted ? task.signals.queue : shared.queue;
  std::optional<siginfo_t> info = queue.take(wanted);
  if (info && info->si_code == SI_TIMER) {
    if (ProcessTimers* timers = shared.timers.load(acquire)) timers->note_delivery(*info);
  }
  return info;
}

void set_signal_mask(Task& task, u64 mask) {
  mask &= ~kUnblockable;
  SignalSet old = task.signals.blocked.load(relaxed);
  if (mask == old) return;
  task.signals.blocked.store(mask);
  if (SignalSet pending = pending_signals(task)) [[unlikely]] {
    pass_on_signals(task.process(), mask & ~old);
    if (pending & ~mask) request_attention();
  }
}

void use_mask_for_this_call(Task& task, u64 mask) {
  task.signals.usual_mask = task.signals.blocked.load(relaxed);
  set_signal_mask(task, mask);
  request_attention();
}

bool blocks_or_ignores(const Task& task, int signal) {
  return (task.signals.blocked.load() | task.process().signals.actions.ignored()) &
         signal_set(signal);
}

bool interrupted(const Task& task, Interrupt by) {
  if (by == Interrupt::kNever) return false;
  if (task.signals.must_exit.load()) return true;
  const Process& process = task.process();
  SignalSet ready = deliverable_signals(task);
  if (by == Interrupt::kAnySignal) return ready || is_stopped(process);
  return ready & ~(process.signals.actions.caught() | without_effect(process) | kStopsByDefault);
}
