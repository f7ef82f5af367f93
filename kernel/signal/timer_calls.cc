// Interval timers and POSIX timers.
#include "kernel/log/unimplemented.hh"
#include "kernel/signal/process_timers.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

// For an itimerval or an itimerspec.
Result<TimerSetting> to_setting(const auto& given) {
  return TimerSetting{TRY(to_nanoseconds(given.it_value)), TRY(to_nanoseconds(given.it_interval))};
}

itimerval to_itimerval(TimerSetting setting) {
  return {to_timeval(setting.interval), to_timeval(setting.value)};
}

itimerspec to_itimerspec(TimerSetting setting) {
  return {to_timespec(setting.interval), to_timespec(setting.value)};
}

Result<TimerSlot*> posix_slot(Task& task, int id) {
  ProcessTimers* timers = ProcessTimers::find(task.process());
  TimerSlot* slot = timers ? timers->posix_slot(id) : nullptr;
  if (!slot) return Error(EINVAL);
  return slot;
}

// Returns look(const SignalTimer&), and writes nothing. EINVAL if the slot is empty.
template <class Look>
auto inspect(TimerSlot& slot, Look look) {
  using Seen = Result<std::invoke_result_t<Look, const SignalTimer&>>;
  return slot.read(
      [&](const SignalTimer* timer) { return timer ? Seen(look(*timer)) : Error(EINVAL); });
}

Result<TimerSetting> get_timer(TimerSlot& slot) {
  return inspect(slot, [](const SignalTimer& timer) { return timer.get(); });
}

// Gives the old setting, unless `old` is null.
Result<> set_timer(TimerSlot& slot, TimerSetting setting, bool absolute, TimerSetting* old) {
  auto is_unchanged = [&](const SignalTimer& timer) {
    if (!timer.is_set_to(setting, absolute)) return false;
    if (old) *old = timer.get();
    return true;
  };
  if ((absolute || !setting.value) && TRY(inspect(slot, is_unchanged))) return {};
  auto timer = slot.lock();
  if (!*timer) return Error(EINVAL);
  if (old) *old = (*timer)->get();
  return (*timer)->set(setting, absolute);
}

bool is_interval_timer(int which) { return which >= ITIMER_REAL && which <= ITIMER_PROF; }

// An interval timer that was never started does not exist, and reads as off.
Result<TimerSetting> set_interval_timer(Task& task, int which, TimerSetting setting) {
  if (setting.value) TRY(TRY(ProcessTimers::of(task.process()))->create_interval_timer(which));
  TimerSetting old;
  if (ProcessTimers* timers = ProcessTimers::find(task.process()))
    static_cast<void>(set_timer(timers->interval_slot(which), setting, false, &old));
  return old;
}

bool is_own_thread(const Task& task, int tid) {
  Borrowed<Task> thread = tid > 0 ? find_task(tid) : nullptr;
  return thread && &thread->process() == &task.process();
}

Result<SignalTimer::Notice> to_notice(const Task& task, const sigevent& event) {
  SignalTimer::Notice notice{event.sigev_signo, 0, event.sigev_value};
  switch (event.sigev_notify) {
    case SIGEV_NONE: return SignalTimer::Notice{};
    case SIGEV_SIGNAL:
    case SIGEV_THREAD: break;
    case SIGEV_THREAD_ID:
      notice.thread = id_from_caller(event.sigev_notify_thread_id);
      if (!is_own_thread(task, notice.thread)) return Error(EINVAL);
      break;
    default: return Error(EINVAL);
  }
  if (!is_signal(notice.signal)) return Error(EINVAL);
  return notice;
}

}  // namespace

REPEATABLE_SYSCALL(alarm, unsigned seconds) {
  Nanoseconds left = TRY(set_interval_timer(task, ITIMER_REAL, {seconds * kSecond})).value;
  return left ? std::max<long>(later_by(left, kSecond / 2) / kSecond, 1) : 0;
}

SYSCALL(getitimer, int which, UserOut<itimerval> out) {
  if (!is_interval_timer(which)) return Error(EINVAL);
  ProcessTimers* timers = ProcessTimers::find(task.process());
  Result<TimerSetting> setting = timers ? get_timer(timers->interval_slot(which)) : TimerSetting{};
  return zero_or_error(out.store(to_itimerval(setting ? *setting : TimerSetting{})));
}

[[gnu::flatten]] REPEATABLE_SYSCALL(setitimer, int which, UserIn<itimerval> given,
                                    UserOut<itimerval> old) {
  TimerSetting setting = given ? TRY(to_setting(TRY(given.load()))) : TimerSetting{};
  if (!is_interval_timer(which)) return Error(EINVAL);
  TimerSetting previous = TRY(set_interval_timer(task, which, setting));
  return zero_or_error(old.store_unless_null(to_itimerval(previous)));
}

REPEATABLE_SYSCALL(timer_create, int clock_id, UserIn<sigevent> event, UserOut<int> out) {
  sigevent wanted = event ? TRY(event.load()) : sigevent{.sigev_signo = SIGALRM};
  // As on Linux, the owner of a processor clock is checked last.
  Result<Clock> found = Clock::for_waiting(task, clock_id);
  if (!Clock::has_owner(clock_id)) TRY(found);
  SignalTimer::Notice notice = TRY(to_notice(task, wanted));
  if (!found) TRY(out.store(0));
  Clock clock = TRY(found);
  // Only a process's own ticks drive its timers.
  if (clock.kind() == Clock::Kind::kProcess && clock.owner() != task.process().pid()) {
    return UNIMPLEMENTED(EINVAL, "timer_create", "timers on another process's processor time");
  }
  if (Clock::wakes_machine(clock_id) && !task.credentials().can(CAP_WAKE_ALARM))
    return Error(EPERM);
  ProcessTimers* timers = TRY(ProcessTimers::of(task.process()));
  int id = TRY(timers->create_posix_timer(task, clock, notice, !event));
  Result<> stored = out.store(id);
  if (!stored) timers->posix_slot(id)->clear();
  return zero_or_error(stored);
}

SYSCALL(timer_delete, int id) {
  if (!TRY(posix_slot(task, id))->clear()) return Error(EINVAL);
  return 0;
}

SYSCALL(timer_gettime, int id, UserOut<itimerspec> out) {
  TimerSetting setting = TRY(get_timer(*TRY(posix_slot(task, id))));
  return zero_or_error(out.store(to_itimerspec(setting)));
}

[[gnu::flatten]] SYSCALL(timer_settime, int id, int flags, UserIn<itimerspec> given,
                         UserOut<itimerspec> old) {
  if (!given) return Error(EINVAL);
  TimerSetting setting = TRY(to_setting(TRY(given.load())));
  TimerSetting previous;
  TRY(set_timer(*TRY(posix_slot(task, id)), setting, flags & TIMER_ABSTIME,
                old ? &previous : nullptr));
  return old ? zero_or_error(old.store(to_itimerspec(previous))) : 0;
}

SYSCALL(timer_getoverrun, int id) {
  return inspect(*TRY(posix_slot(task, id)),
                 [](const SignalTimer& timer) { return timer.last_overrun; });
}
