// Interval timers and POSIX timers.
#include "kernel/log/unimplemented.hh"
#include "kernel/signal/process_timers.hh"
#include "kernel/syscall/syscall.hh"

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

Result<ProcessTimers*> existing_timers(Task& task) {
  ProcessTimers* timers = ProcessTimers::find(task.process());
  if (!timers) return Error(EINVAL);
  return timers;
}

Result<TimerSetting> get_timer(Task& task, i64 slot) {
  return TRY(existing_timers(task))->with_timer(slot, [](SignalTimer& it) {
    return Result(it.get());
  });
}

// Returns the old setting.
Result<TimerSetting> set_timer(Task& task, i64 slot, TimerSetting setting, bool absolute) {
  auto exchange = [&](SignalTimer& timer) -> Result<TimerSetting> {
    TimerSetting old = timer.get();
    TRY(timer.set(setting, absolute));
    return old;
  };
  return TRY(existing_timers(task))->with_timer(slot, exchange);
}

bool is_interval_timer(int which) { return which >= ITIMER_REAL && which <= ITIMER_PROF; }

// An interval timer that was never started does not exist, and reads as off.
Result<TimerSetting> set_interval_timer(Task& task, int which, TimerSetting setting) {
  if (setting.value) TRY(TRY(ProcessTimers::of(task.process()))->create_interval_timer(which));
  Result<TimerSetting> old = set_timer(task, which, setting, false);
  return old ? *old : TimerSetting{};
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
      notice.thread = event.sigev_notify_thread_id;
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
  Result<TimerSetting> setting = get_timer(task, which);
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
  if (Clock::wakes_machine(clock_id) && !task.credentials().privileged()) return Error(EPERM);
  ProcessTimers* timers = TRY(ProcessTimers::of(task.process()));
  int id = TRY(timers->create_posix_timer(task, clock, notice, !event));
  Result<> stored = out.store(id);
  if (!stored) static_cast<void>(timers->delete_posix_timer(id));
  return zero_or_error(stored);
}

SYSCALL(timer_delete, int id) {
  return zero_or_error(TRY(existing_timers(task))->delete_posix_timer(id));
}

SYSCALL(timer_gettime, int id, UserOut<itimerspec> out) {
  TimerSetting setting = TRY(get_timer(task, ProcessTimers::posix_slot(id)));
  return zero_or_error(out.store(to_itimerspec(setting)));
}

[[gnu::flatten]] SYSCALL(timer_settime, int id, int flags, UserIn<itimerspec> given,
                         UserOut<itimerspec> old) {
  if (!given) return Error(EINVAL);
  TimerSetting setting = TRY(to_setting(TRY(given.load())));
  TimerSetting previous =
      TRY(set_timer(task, ProcessTimers::posix_slot(id), setting, flags & TIMER_ABSTIME));
  return zero_or_error(old.store_unless_null(to_itimerspec(previous)));
}

SYSCALL(timer_getoverrun, int id) {
  auto overrun = [](SignalTimer& timer) { return Result<long>(timer.last_overrun); };
  return TRY(existing_timers(task))->with_timer(ProcessTimers::posix_slot(id), overrun);
}
