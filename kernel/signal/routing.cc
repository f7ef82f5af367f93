#include "kernel/signal/routing.hh"

#include "kernel/log/log.hh"
#include "kernel/signal/process_timers.hh"
#include "kernel/task/hooks.hh"

namespace {

SignalSet accepted_signals(const Task& task) {
  return ~task.signals.blocked.load() | task.signals.awaited.load();
}

void alert_for_signal(Task& task) {
  if (&task == running_thread.get()) {
    request_attention();
  } else {
    alert(task);
  }
}

[[gnu::noinline]] void alert_takers(Process& process, SignalSet signals) {
  auto threads = process.threads.lock();
  for (ThreadLink& link : threads->live) {
    Task& thread = static_cast<Task&>(link);
    if (SignalSet taken = signals & accepted_signals(thread)) {
      alert_for_signal(thread);
      if (!(signals &= ~taken)) return;
    }
  }
}

// For a signal that will stop or end them all. None may run on while one waits for its turn.
[[gnu::noinline]] void alert_all_takers(Process& process, SignalSet signal) {
  process.for_each_thread([&](Task& thread) {
    if (accepted_signals(thread) & signal) alert_for_signal(thread);
  });
}

// A blocked signal is kept, since its action may change before it is unblocked.
bool is_dropped(const Task& receiver, int signal) {
  return receiver.process().ignored_signals() & ~receiver.signals.blocked.load() &
         signal_set(signal);
}

// These happen at sending, whatever the signal's action is.
void apply_job_control(Process& process, int signal) {
  if (signal == SIGCONT) continue_process(process);
  if (signal_set(signal) & kStopsByDefault) discard_signals(process, signal_set(SIGCONT));
}

// enqueue(SignalQueue&, Task& receiver) returns whether it has added the signal.
Result<bool> route(Process& process, int signal, auto enqueue) {
  apply_job_control(process, signal);
  Borrowed<Task> first = find_task(process.pid());
  if (!first) first = process.any_thread();
  if (!first || is_dropped(*first, signal)) return false;
  if (!TRY(enqueue(process.signals.queue, *first))) return false;

  if (process.fatal_or_stop_signals() & ~first->signals.blocked.load() & signal_set(signal)) {
    alert_all_takers(process, signal_set(signal));
  } else if (accepted_signals(*first) & signal_set(signal)) {
    alert_for_signal(*first);
  } else {
    pass_on_signals(process, signal_set(signal));
  }
  process.signals.arrivals.wake_all();
  return true;
}

Result<bool> route(Task& task, int signal, auto enqueue) {
  apply_job_control(task.process(), signal);
  if (is_dropped(task, signal) || !TRY(enqueue(task.signals.queue, task))) return false;

  if (accepted_signals(task) & signal_set(signal)) alert_for_signal(task);
  task.process().signals.arrivals.wake_all();
  return true;
}

Result<bool> route(auto& target, const siginfo_t& info) {
  return route(target, info.si_signo, [&](SignalQueue& queue, Task& receiver) {
    return queue.add(info, *receiver.credentials().account,
                     receiver.process().limit(RLIMIT_SIGPENDING));
  });
}

bool route(auto& target, QueuedSignal& entry) {
  return *route(target, entry.signal(),
                [&](SignalQueue& queue, Task&) { return Result<bool>(queue.borrow(entry)); });
}

const Hook on_raise(raise_hooks, [](Task& task, int signal) { send_signal(task, signal); });

}  // namespace

[[gnu::noinline, gnu::flatten]] Result<bool> post_signal(Process& process, const siginfo_t& info) {
  return route(process, info);
}

[[gnu::noinline, gnu::flatten]] Result<bool> post_signal(Task& task, const siginfo_t& info) {
  return route(task, info);
}

bool post_signal(Process& process, QueuedSignal& entry) { return route(process, entry); }
bool post_signal(Task& task, QueuedSignal& entry) { return route(task, entry); }

// These fail only for a real-time signal, for which there is no room.
void send_signal(Process& process, int signal) {
  static_cast<void>(post_signal(process, blank_signal(signal, SI_KERNEL)));
}

void send_signal(Task& task, int signal) {
  static_cast<void>(post_signal(task, blank_signal(signal, SI_KERNEL)));
}

[[gnu::noinline]] void force_signal(Task& task, int signal, int code, u64 address) {
  request_attention();
  SignalSet handled = task.process().signals.actions.caught() & ~task.signals.blocked.load(relaxed);
  if (!(handled & signal_set(signal))) {
    log_info("%s[%d]: signal %d at address %lx, rip %lx, rsp %lx", task.name.data(), task.tid,
             signal, address, task.frame().rip, task.frame().rsp);
    task.signals.fatal_fault = signal;
    return;
  }
  siginfo_t info = blank_signal(signal, code);
  info.si_addr = reinterpret_cast<void*>(address);
  static_cast<void>(task.signals.queue.add(info, *task.credentials().account, RLIM64_INFINITY));
}

void send_signal_to_group(int group, int signal) {
  broadcast_signal(signal, [&](Process& process) {
    bool is_member = process.group()->id() == group;
    if (is_member) send_signal(process, signal);
    return is_member;
  });
}

void pass_on_signals(Process& process, SignalSet signals) {
  signals &= process.signals.queue.pending();
  if (signals) alert_takers(process, signals);
}

[[gnu::noinline]] void discard_signals(Process& process, SignalSet signals) {
  process.signals.queue.discard(signals);
  process.for_each_thread([&](Task& thread) { thread.signals.queue.discard(signals); });
  if (process.signals.timers.load(relaxed)) process.signals.ignored_from_timers.fetch_or(signals);
}

[[gnu::noinline]] void resume_timers(Process& process, SignalSet signals) {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with SignalTimer::expire()
  std::atomic<SignalSet>& ignored = process.signals.ignored_from_timers;
  if (!(ignored.load() & signals)) return;
  signals &= ignored.fetch_and(~signals);
  if (ProcessTimers* timers = ProcessTimers::find(process)) timers->resume(signals);
}

std::optional<siginfo_t> take_signal(Task& task, SignalSet wanted) {
  ProcessSignals& shared = task.process().signals;
  SignalQueue& queue = task.signals.queue.pending() & wanted ? task.signals.queue : shared.queue;
  std::optional<siginfo_t> info = queue.take(wanted);
  if (info && (info->si_code == SI_TIMER || info->si_signo == SIGALRM)) {
    if (ProcessTimers* timers = ProcessTimers::find(task.process())) timers->note_delivery(*info);
  }
  return info;
}

void set_signal_mask(Task& task, u64 mask) {
  mask &= ~kUnblockable;
  SignalSet old = task.signals.blocked.load(relaxed);
  if (mask == old) return;
  task.signals.blocked.store(mask);
  if (task.process().signals.ignored_from_timers.load() & mask) [[unlikely]]
    resume_timers(task.process(), mask & ~old);
  if (SignalSet pending = pending_signals(task)) [[unlikely]] {
    pass_on_signals(task.process(), mask & ~old);
    if (pending & ~mask) request_attention();
  }
}

void use_mask_for_this_call(Task& task, u64 mask) {
  // A call that is run again has saved it already.
  if (!task.signals.usual_mask) task.signals.usual_mask = task.signals.blocked.load(relaxed);
  set_signal_mask(task, mask);
  request_attention();
}

bool blocks_or_ignores(const Task& task, int signal) {
  return (task.signals.blocked.load() | task.process().signals.actions.ignored()) &
         signal_set(signal);
}
