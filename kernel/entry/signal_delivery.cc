// Acting on signals, on the way back to user mode.
#include <asm/unistd.h>

#include "kernel/entry/handlers.hh"
#include "kernel/process/exit.hh"
#include "kernel/signal/frame.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/retry.hh"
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
void resolve_restart(TrapFrame& frame, const sigaction* handler) {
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

[[gnu::noinline]] void fail_to_handle(Task& task, int signal) {
  if (signal == SIGSEGV) exit_process(task, SIGSEGV);
  force_signal(task, SIGSEGV, SI_KERNEL, 0);
}

void run_handler(Task& task, const sigaction& action, const siginfo_t& info) {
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
}

[[gnu::noinline]] void take_default_action(Task& task, int signal, u32 continuations) {
  Process& process = task.process();
  if (signal_set(signal) & kIgnoredByDefault || process.pid() == 1) return;
  if (!(signal_set(signal) & kStopsByDefault)) exit_process(task, signal);
  stop_process(process, signal, continuations);
}

// The signal in the task's hand comes first. The others arrived after it.
[[gnu::noinline, gnu::flatten]] void act_on_one(Task& task) {
  Process& process = task.process();
  u32 continuations = process.signals.continuations.load();
  siginfo_t info;
  if (task.signals.in_hand.signal) {
    take_signal_in_hand(task, info);
  } else if (!take_offered_signal(task, info)) {
    return;
  }
  Result<sigaction> action = with_retry([&] { return process.signals.actions.use(info.si_signo); });
  if (!action) {
    fail_to_handle(task, info.si_signo);
  } else if (is_handler(*action)) {
    run_handler(task, *action, info);
  } else if (action->sa_handler == SIG_DFL) {
    take_default_action(task, info.si_signo, continuations);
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
  if (task.signals.must_exit.load()) exit_thread(task, SIGKILL);
  if (task.signals.fatal_fault) exit_process(task, task.signals.fatal_fault);

  SignalSet offered = task.signals.offered.load();
  if (offered & signal_set(SIGKILL)) exit_process(task, SIGKILL);
  if (is_stopped(process)) {
    sleep_until();
    return true;
  }
  if (!offered && !task.signals.in_hand.signal) return false;
  // Between the taking of such a signal and its effect, no other thread may begin a fork.
  bool fatal_or_stop = any_stops_or_ends(process, offered);
  if (fatal_or_stop) process.signals.acting_by_default.fetch_add(1);
  act_on_one(task);
  if (fatal_or_stop) process.signals.acting_by_default.fetch_sub(1);
  return true;
}

[[gnu::noinline]] void deliver_all(Task& task) {
  TrapFrame& frame = task.frame();
  // A call's own mask lets handlers run only if they are what ended the call.
  if (!wants_restart(frame) && error_of(frame) != EINTR) restore_usual_mask(task);
  while (act_once(task)) continue;
  resolve_restart(frame, nullptr);
  if (!task.signals.usual_mask) return;
  restore_usual_mask(task);
  while (act_once(task)) continue;
}

}  // namespace

void deliver_signals(Task& task) {
  run_task_work();
  const TaskSignals& signals = task.signals;
  if (signals.offered.load() || signals.in_hand.signal || signals.must_exit.load() ||
      is_stopped(task.process()) || signals.fatal_fault || signals.usual_mask ||
      wants_restart(task.frame())) {
    deliver_all(task);
  }
}
