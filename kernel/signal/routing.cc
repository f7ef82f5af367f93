#include "kernel/signal/routing.hh"

#include "kernel/signal/process_timers.hh"
#include "kernel/task/hooks.hh"

namespace {

// Returns whether the thread will look for the signal, which is pending.
bool offer(Task& task, int signal) {
  TaskSignals& signals = task.signals;
  if (!signals.blocks(signal)) {
    signals.offered.fetch_or(signal_set(signal));
    // If it has blocked the signal meanwhile, it may have missed the offer.
    if (!signals.blocks(signal)) {
      &task == running_thread.get() ? request_attention() : alert(task);
      return true;
    }
  }
  if (!signals.awaits(signal)) return false;
  wake(task);
  return true;
}

[[gnu::noinline]] void offer_to_any(Process& process, int signal) {
  find_thread(process, [&](Task& thread) { return offer(thread, signal); });
}

// For a signal that will stop or end them all. None may run on while one waits for its turn.
[[gnu::noinline]] void offer_to_all(Process& process, int signal) {
  process.for_each_thread([&](Task& thread) { offer(thread, signal); });
}

// Nothing for a blocked signal, which is kept since its action may change before it is unblocked.
std::optional<SignalEffect> effect_now(const Task& receiver, int signal) {
  if (receiver.signals.blocks(signal)) return std::nullopt;
  return receiver.effect_of(signal);
}

// These happen at sending, whatever the signal's action is.
void apply_job_control(Process& process, int signal) {
  if (signal == SIGCONT) continue_process(process);
  if (signal_set(signal) & kStopsByDefault) discard_signals(process, signal_set(SIGCONT));
}

// enqueue(SignalQueue&, Task& receiver) returns whether it has added the signal.
Result<bool> route(Process& process, int signal, auto enqueue) {
  Borrowed<Task> first = process.any_thread();
  if (!first) return false;
  SignalEffect effect = effect_now(*first, signal).value_or(SignalEffect::kHandler);
  if (effect == SignalEffect::kNone || !TRY(enqueue(process.signals.queue.of(signal), *first)))
    return false;

  if (stops_or_ends(effect)) {
    offer_to_all(process, signal);
  } else if (!offer(*first, signal)) {
    offer_to_any(process, signal);
  }
  process.signals.arrivals.wake_all();
  return true;
}

Result<bool> route(Task& task, int signal, auto enqueue) {
  if (effect_now(task, signal) == SignalEffect::kNone ||
      !TRY(enqueue(task.signals.queue.of(signal), task)))
    return false;
  offer(task, signal);
  task.process().signals.arrivals.wake_all();
  return true;
}

Process& process_of(Process& process) { return process; }
Process& process_of(Task& task) { return task.process(); }

Result<bool> route(auto& target, const siginfo_t& info) {
  int signal = info.si_signo;
  apply_job_control(process_of(target), signal);
  if (target.signals.queue.of(signal).would_merge(signal)) return false;
  return route(target, signal, [&](SignalQueue& queue, Task& receiver) {
    return queue.add(info, *receiver.credentials().account,
                     receiver.process().limit(RLIMIT_SIGPENDING));
  });
}

bool route(auto& target, QueuedSignal& entry) {
  apply_job_control(process_of(target), entry.signal());
  return *route(target, entry.signal(),
                [&](SignalQueue& queue, Task&) { return Result<bool>(queue.borrow(entry)); });
}

// Unlike pending_signals(), it reads the process's lanes whatever the task's own have.
SignalSet pending_for(const Task& task, SignalSet among) {
  return task.signals.queue.pending_here_or_in(task.process().signals.queue, among);
}

[[gnu::noinline]] void note_blocking(Task& task, SignalSet signals) {
  resume_timers(task.process(), signals);
  pass_on_signals(task.process(), task.signals.offered.load() & signals);
}

// A real-time signal counts against a limit, and those of job control act on the whole process.
bool may_skip_the_queue(const Task& task, int signal) {
  return signal > 0 && signal < SIGRTMIN &&
         !(signal_set(signal) &
           (task.signals.blocked.load(relaxed) | kStopsByDefault | signal_set(SIGCONT)));
}

bool keep_in_hand(Task& task, int signal, int code) {
  SignalEffect effect = task.effect_of(signal);
  if (effect != SignalEffect::kHandler) return effect == SignalEffect::kNone;
  u64 sender = u64{task.credentials().user.real} << 32 | task.process().local_pid;
  task.signals.in_hand = {signal, code, sender};
  request_attention();
  return true;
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

bool signal_own_process(Task& task, int signal) {
  if (!may_skip_the_queue(task, signal)) return false;
  // As on Linux, the first thread has the first claim.
  const Task* first = task.process().id.task.load(acquire);  // pairs with publish_process()
  if (first && first != &task && (!first->signals.blocks(signal) || first->signals.awaits(signal)))
    return false;
  return keep_in_hand(task, signal, SI_USER);
}

bool signal_own_thread(Task& task, int signal) {
  return may_skip_the_queue(task, signal) && keep_in_hand(task, signal, SI_TKILL);
}

[[gnu::noinline]] void force_signal(Task& task, int signal, int code, u64 address) {
  request_attention();
  task.signals.in_hand = {signal, code, address};
  if (task.signals.blocks(signal) || task.process().effect_of(signal) != SignalEffect::kHandler)
    task.signals.fatal_fault = signal;
}

void send_signal_to_group(int group, int signal) {
  broadcast_signal(group, signal, [&](Process& member) {
    send_signal(member, signal);
    return true;
  });
}

[[gnu::noinline]] void pass_on_signals(Process& process, SignalSet signals) {
  for (unsigned bit : SetBits(process.signals.queue.pending(signals)))
    offer_to_any(process, static_cast<int>(bit) + 1);
}

[[gnu::noinline]] void discard_signals(Process& process, SignalSet signals) {
  SignalSet from_timers = process.signals.queue.discard(signals);
  find_thread(process, [&](Task& thread) {
    from_timers |= thread.signals.queue.discard(signals);
    return false;
  });
  if (from_timers) process.signals.ignored_from_timers.fetch_or(from_timers);
}

[[gnu::noinline]] void resume_timers(Process& process, SignalSet signals) {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with SignalTimer::expire()
  std::atomic<SignalSet>& ignored = process.signals.ignored_from_timers;
  if (!(ignored.load() & signals)) return;
  signals &= ignored.fetch_and(~signals);
  if (ProcessTimers* timers = ProcessTimers::find(process)) timers->resume(signals);
}

bool take_signal(Task& task, SignalSet wanted, siginfo_t& info) {
  if (!task.signals.queue.take(wanted, info) && !task.process().signals.queue.take(wanted, info))
    return false;
  if (info.si_code == SI_TIMER || info.si_signo == SIGALRM) {
    if (ProcessTimers* timers = ProcessTimers::find(task.process())) timers->note_delivery(info);
  }
  return true;
}

void take_signal_in_hand(Task& task, siginfo_t& info) {
  SignalInHand& held = task.signals.in_hand;
  make_blank(info, std::exchange(held.signal, 0), held.code);
  info.si_addr = reinterpret_cast<void*>(held.origin);
}

// An offer of a signal that the task blocks has been passed on already.
bool take_offered_signal(Task& task, siginfo_t& info) {
  TaskSignals& signals = task.signals;
  SignalSet wanted = signals.offered.exchange(0) & ~signals.blocked.load(relaxed);
  if (!take_signal(task, wanted, info)) return false;
  if (SignalSet more = pending_for(task, wanted)) signals.offered.fetch_or(more);
  return true;
}

void set_signal_mask(Task& task, u64 mask) {
  TaskSignals& signals = task.signals;
  mask &= ~kUnblockable;
  SignalSet old = signals.blocked.load(relaxed);
  if (mask == old) return;
  signals.store_mask(mask);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with offer()
  if (SignalSet unblocked = old & ~mask) {
    if (SignalSet ready = pending_for(task, unblocked)) [[unlikely]] {
      signals.offered.fetch_or(ready);
      request_attention();
    }
  }
  SignalSet blocked = mask & ~old;
  if (blocked && (signals.offered.load() | task.process().signals.ignored_from_timers.load()) &
                     blocked) [[unlikely]]
    note_blocking(task, blocked);
}

void use_mask_for_this_call(Task& task, u64 mask) {
  // A call that is run again has saved it already.
  if (!task.signals.usual_mask) task.signals.usual_mask = task.signals.blocked.load(relaxed);
  set_signal_mask(task, mask);
  request_attention();
}

bool blocks_or_ignores(const Task& task, int signal) {
  return task.signals.blocks(signal) || task.process().signals.actions.handler(signal) == SIG_IGN;
}
