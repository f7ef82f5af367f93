// Calls that set up, block, await and return from signals.
#include "kernel/signal/frame.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/reporting.hh"
#include "kernel/time/units.hh"

namespace {

constexpr u64 kKnownFlags = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
                            SA_NODEFER | SA_RESETHAND | SA_EXPOSE_TAGBITS | SA_RESTORER;

Result<sigaction> change_action(Process& process, int signal, sigaction action) {
  if (!is_signal(signal) || signal_set(signal) & kUnblockable) return Error(EINVAL);
  SignalSet set = signal_set(signal);
  action.sa_flags &= kKnownFlags;
  action.sa_mask &= ~kUnblockable;
  if (is_handler(action)) declare_interest(process, set);
  sigaction old = TRY(process.signals.actions.exchange(signal, action));
  if (effect_of(signal, action.sa_handler) == SignalEffect::kNone) {
    discard_signals(process, set);
  } else if (!is_handler(old) && process.signals.timers.load(relaxed)) {
    resume_timers(process, set);
  }
  return old;
}

Result<long> await_handler() {
  static_cast<void>(sleep_for_condition([] { return false; }, kForever, Interrupt::kAnySignal));
  return Error(ERESTARTNOHAND);
}

// Senders then wake the task for these signals, although it blocks them.
void set_awaited(Task& task, SignalSet signals, bool awaits) {
  task.signals.masks.for_each(signals,
                              [&](MaskLane& lane) { lane.awaited.store(awaits ? signals : 0); });
}

// With nowhere to put the signal, it leaves it pending.
Result<> await_signal(Task& task, SignalSet wanted, Nanoseconds duration, siginfo_t* info) {
  declare_interest(task.process(), wanted);
  auto take = [&]() -> bool {
    return info ? take_signal(task, wanted, *info) : pending_signals(task, wanted) != 0;
  };
  if (take()) return {};
  if (duration == 0) return Error(EAGAIN);

  Nanoseconds deadline = duration == kForever ? kForever : later_by(monotonic_now(), duration);
  set_awaited(task, wanted, true);
  Result<> waited = sleep_for_condition(take, deadline, Interrupt::kAnySignal);
  set_awaited(task, wanted, false);
  pass_on_signals(task.process(), wanted);
  if (waited) return {};
  return Error(waited.error() == ETIMEDOUT ? EAGAIN : EINTR);
}

}  // namespace

Result<SignalSet> load_signal_set(UserIn<SignalSet> set, size_t size) {
  if (size != sizeof(SignalSet)) return Error(EINVAL);
  return TRY(set.load()) & ~kUnblockable;
}

[[gnu::flatten]] REPEATABLE_SYSCALL(rt_sigaction, int signal, UserIn<sigaction> action,
                                    UserOut<sigaction> old, size_t size) {
  if (size != sizeof(SignalSet) || (!action && !is_signal(signal))) return Error(EINVAL);
  Process& process = task.process();
  sigaction previous = action ? TRY(change_action(process, signal, TRY(action.load())))
                              : process.signals.actions.get(signal);
  return zero_or_error(old.store_unless_null(previous));
}

[[gnu::flatten]] SYSCALL(rt_sigprocmask, int how, UserIn<SignalSet> set, UserOut<SignalSet> old,
                         size_t size) {
  if (size != sizeof(SignalSet)) return Error(EINVAL);
  SignalSet blocked = task.signals.blocked.load(relaxed);
  if (set) {
    SignalSet mask = TRY(set.load());
    switch (how) {
      case SIG_BLOCK: mask |= blocked; break;
      case SIG_UNBLOCK: mask = blocked & ~mask; break;
      case SIG_SETMASK: break;
      default: return Error(EINVAL);
    }
    set_signal_mask(task, mask);
  }
  return zero_or_error(old.store_unless_null(blocked));
}

SYSCALL(rt_sigpending, UserOut<u8> set, size_t size) {
  if (size > sizeof(SignalSet)) return Error(EINVAL);
  SignalSet blocked = task.signals.blocked.load(relaxed);
  declare_interest(task.process(), blocked);
  SignalSet pending = pending_signals(task, blocked);
  return zero_or_error(set.write(reinterpret_cast<u8*>(&pending), size));
}

SYSCALL(sigaltstack, UserIn<stack_t> wanted, UserOut<stack_t> old) {
  AlternateStack& stack = task.signals.alternate_stack;
  stack_t previous;
  stack.describe(previous, task.frame().rsp);
  if (wanted) TRY(stack.change(TRY(wanted.load()), task.frame().rsp));
  return zero_or_error(old.store_unless_null(previous));
}

SYSCALL(pause) { return await_handler(); }

SYSCALL(rt_sigsuspend, UserIn<SignalSet> mask, size_t size) {
  use_mask_for_this_call(task, TRY(load_signal_set(mask, size)));
  return await_handler();
}

[[gnu::flatten]] SYSCALL(rt_sigtimedwait, UserIn<SignalSet> set, UserOut<siginfo_t> out,
                         UserIn<timespec> timeout, size_t size) {
  SignalSet wanted = TRY(load_signal_set(set, size));
  Nanoseconds duration = timeout ? TRY(to_nanoseconds(TRY(timeout.load()))) : kForever;
  siginfo_t info;
  bool can_report = can_report_to(task, out);
  TRY(await_signal(task, wanted, duration, can_report ? &info : nullptr));
  if (!can_report) return Error(EFAULT);
  if (out) TRY(out.write(&info, 1));
  return info.si_signo;
}

[[gnu::flatten]] SYSCALL(rt_sigreturn) {
  request_attention();
  task.signals.restart.resume = nullptr;
  if (with_retry([&] { return leave_handler(task); })) return static_cast<long>(task.frame().rax);
  force_signal(task, SIGSEGV, SI_KERNEL, 0);
  return 0;
}

SYSCALL(restart_syscall) {
  Restart restart = std::exchange(task.signals.restart, {});
  if (!restart.resume) return Error(EINTR);
  return with_retry([&] { return restart.resume(task, restart); });
}
