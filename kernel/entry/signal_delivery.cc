// Acting on signals, on the way back to user mode.
#include <asm/unistd.h>

#include "kernel/entry/handlers.hh"
#include "kernel/log/log.hh"
#include "kernel/process/exit.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/frame.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"
#include "kernel/task/task_work.hh"

namespace {

constexpr u64 kSyscallLength = 2;

// The error with which a system call is returning, or zero.
i64 error_of(const TrapFrame& frame) {
  return frame.vector == kSyscallVector ? -static_cast<i64>(frame.rax) : 0;
}

bool wants_restart(const TrapFrame& frame) {
  i64 error = error_of(frame);
  return error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK;
}

// `handler` is the one that is about to run, if any.
[[gnu::always_inline]] inline void resolve_restart(TrapFrame& frame, const sigaction* handler) {
  if (!wants_restart(frame)) return;
  i64 error = error_of(frame);
  if (!handler || error == ERESTARTNOINTR ||
      (error == ERESTARTSYS && handler->sa_flags & SA_RESTART)) {
    frame.rax = error == ERESTART_RESTARTBLOCK ? __NR_restart_syscall : frame.code;
    frame.rip -= kSyscallLength;
  } else {
    frame.rax = -EINTR;
  }
}

void restore_usual_mask(Task& task) {
  if (auto mask = std::exchange(task.signals.usual_mask, std::nullopt)) {
    set_signal_mask(task, *mask);
  }
}

[[noreturn]] void die_of(Task& task, const siginfo_t& info) {
  if (signal_set(info.si_signo) & kDumpsByDefault) core_dump_hooks.call(task, info);
  exit_process(task, info.si_signo);
}

[[gnu::noinline]] void fail_to_handle(Task& task, int signal) {
  force_signal(task, SIGSEGV, SI_KERNEL, 0);
  if (signal == SIGSEGV) task.signals.fatal_fault = SIGSEGV;
}

void run_handler(Task& task, const sigaction& action, const siginfo_t& info, bool is_traced) {
  TaskSignals& signals = task.signals;
  SignalSet blocked = signals.blocked.load(relaxed);
  resolve_restart(task.frame(), &action);
  auto enter = [&] {
    return enter_handler(task, action, info, signals.usual_mask.value_or(blocked));
  };
  if (!write_through(task, enter)) return fail_to_handle(task, info.si_signo);
  signals.usual_mask.reset();
  if (!(action.sa_flags & SA_NODEFER)) blocked |= signal_set(info.si_signo);
  set_signal_mask(task, blocked | action.sa_mask);
  if (is_traced) stop_at_handler(task);
}

[[gnu::noinline]] void take_default_action(Task& task, const siginfo_t& info, u32 continuations) {
  Process& process = task.process();
  int signal = info.si_signo;
  if (signal_set(signal) & kIgnoredByDefault || process.is_shielded_from(signal)) return;
  if (!(signal_set(signal) & kStopsByDefault)) die_of(task, info);
  stop_process(process, signal, continuations);
}

void act_on(Task& task, const siginfo_t& info, u32 continuations, bool is_traced) {
  SignalActions& actions = task.process().signals.actions;
  Result<sigaction> action = with_retry([&] { return actions.use(info.si_signo); });
  if (!action) {
    fail_to_handle(task, info.si_signo);
  } else if (is_handler(*action)) {
    run_handler(task, *action, info, is_traced);
  } else if (action->sa_handler == SIG_DFL) {
    take_default_action(task, info, continuations);
  }
}

// A tracer may cancel the signal, or put another in its place. Returns false if it lets a fault
// stand that the task can neither handle nor survive.
[[gnu::noinline]] bool act_as_tracer_says(Task& task, siginfo_t& info, u32 continuations,
                                          int fatal_fault = 0) {
  int signal = stop_for_signal(task, info);
  if (!signal || task.is_killed()) return true;
  if (signal == fatal_fault) return false;
  if (task.signals.blocks(signal)) {
    static_cast<void>(post_signal(task, info));
  } else {
    act_on(task, info, continuations, true);
  }
  return true;
}

[[gnu::noinline]] void meet_fatal_fault(Task& task) {
  siginfo_t info;
  take_signal_in_hand(task, info);
  info.si_signo = std::exchange(task.signals.fatal_fault, 0);
  if (act_as_tracer_says(task, info, task.process().signals.continuations.load(), info.si_signo))
    return;
  log_info("%s[%d]: signal %d at address %lx, rip %lx, rsp %lx", task.name.data(), task.tid,
           info.si_signo, reinterpret_cast<u64>(info.si_addr), task.frame().rip, task.frame().rsp);
  die_of(task, info);
}

// The signal in the task's hand comes first. The others arrived after it.
[[gnu::noinline, gnu::flatten]] void act_on_one(Task& task, bool is_traced) {
  u32 continuations = task.process().signals.continuations.load();
  siginfo_t info;
  if (task.signals.in_hand.signal) {
    take_signal_in_hand(task, info);
  } else if (!take_offered_signal(task, info)) {
    return;
  }
  if (is_traced) {
    act_as_tracer_says(task, info, continuations);
  } else {
    act_on(task, info, continuations, false);
  }
}

bool any_stops_or_ends(const Process& process, SignalSet signals) {
  for (unsigned bit : SetBits(signals)) {
    if (stops_or_ends(process.effect_of(static_cast<int>(bit) + 1))) return true;
  }
  return false;
}

// Returns false if there was nothing to do.
bool act_once(Task& task) {
  Process& process = task.process();
  u8 demands = task.signals.demands.load();
  if (demands & Demand::kFatal) [[unlikely]]
    demands& Demand::kExit ? exit_thread(task, SIGKILL) : pause_until_exit(task);
  SignalSet offered = task.signals.offered.load();
  if (offered & signal_set(SIGKILL)) exit_process(task, SIGKILL);
  if (task.signals.fatal_fault) return meet_fatal_fault(task), true;

  bool is_traced = demands & Demand::kTraced;
  if (is_traced && stop_if_asked(task)) return true;
  if (task.must_stop()) {
    sleep_until();
    return true;
  }
  if (!offered && !task.signals.in_hand.signal) return false;
  // Between the taking of such a signal and its effect, no other thread may begin a fork.
  bool fatal_or_stop = !is_traced && any_stops_or_ends(process, offered);
  if (fatal_or_stop) process.signals.acting_by_default.fetch_add(1);
  act_on_one(task, is_traced);
  if (fatal_or_stop) process.signals.acting_by_default.fetch_sub(1);
  return true;
}

[[gnu::noinline]] void deliver_all(Task& task) {
  TrapFrame& frame = task.frame();
  // A call's own mask lets handlers run only if they are what ended the call.
  if (!wants_restart(frame) && error_of(frame) != EINTR) restore_usual_mask(task);
  for (;; restore_usual_mask(task)) {
    while (act_once(task)) continue;
    resolve_restart(frame, nullptr);
    if (!task.signals.usual_mask) return;
  }
}

// Whatever watches the task's system calls sees their ends here, and arranges to see the next.
[[gnu::noinline]] void deliver_on_demand(Task& task) {
  if (task.signals.has(Demand::kRequests)) {
    request_hooks.call(task);
    if (!task.signals.has(Demand::kOnReturn & ~Demand::kRequests)) return deliver_all(task);
  }
  begin_traced_return(task);
  deliver_all(task);
  finish_traced_return(task);
  withhold_shortcuts(task);
}

}  // namespace

void deliver_signals(Task& task) {
  run_task_work();
  const TaskSignals& signals = task.signals;
  if (signals.has(Demand::kOnReturn)) return deliver_on_demand(task);
  if (signals.offered.load() || signals.in_hand.signal || is_stopped(task.process()) ||
      signals.usual_mask || wants_restart(task.frame())) {
    deliver_all(task);
  }
}
