// Reading and setting clocks, and sleeping by them.
#include <linux/times.h>

#include "kernel/signal/process_timers.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/system/wall_time.hh"

namespace {

// Setting the clock later than this would leave less than a generation before it overflows.
constexpr Nanoseconds kLatestWallTime = kForever - kSecond * 3600 * 24 * 365 * 30;

// Programs may keep a time zone here. The kernel has no use for it.
std::atomic<timezone> time_zone;

Result<Nanoseconds> to_wall_time(const auto& given) {
  Nanoseconds time = TRY(to_nanoseconds(given));
  if (time > kLatestWallTime) return Error(EINVAL);
  return time;
}

// Sleeps until the clock reads `end`. Fails with ERESTARTSYS, or EINVAL if the clock goes away.
Result<> sleep_on(Clock clock, Nanoseconds end) {
  for (Nanoseconds now = TRY(clock.read()); now < end; now = TRY(clock.read())) {
    // Processor time cannot pass faster than all the cores together spend it.
    Deadline deadline = clock.counts_processor_time()
                            ? Deadline::after(std::max((end - now) / core_count(), kTick))
                            : Deadline{end, clock.kind() == Clock::Kind::kWall};
    Result<> slept = sleep_for_condition([] { return false; }, deadline);
    if (slept.error() != ETIMEDOUT) return slept;
  }
  return {};
}

Result<long> resume_sleep(Task& task, const Restart& restart) {
  auto clock = std::bit_cast<Clock>(restart.arguments[0]);
  UserOut<timespec> remaining(restart.arguments[1]);
  Result<> slept = sleep_on(clock, restart.deadline);
  if (slept.error() != ERESTARTSYS) return zero_or_error(slept);

  Nanoseconds left = restart.deadline - TRY(clock.read());
  if (left <= 0) return 0;
  TRY(remaining.store_unless_null(to_timespec(left)));
  task.signals.restart = restart;
  return Error(ERESTART_RESTARTBLOCK);
}

Result<long> sleep_for(Task& task, Clock clock, Nanoseconds duration, UserOut<timespec> remaining) {
  if (clock.kind() == Clock::Kind::kWall) clock = Clock();
  Nanoseconds end = later_by(TRY(clock.read()), duration);
  return resume_sleep(task, {resume_sleep, end, {std::bit_cast<u64>(clock), remaining.address()}});
}

}  // namespace

Result<> set_wall_time(const Task& task, Nanoseconds now) {
  if (!task.credentials().can(CAP_SYS_TIME)) return Error(EPERM);
  if (now < monotonic_now() || now > kLatestWallTime) return Error(EINVAL);
  set_wall_clock(now);
  // Sleepers and timers keep no list for this rare event, so everyone looks again.
  for_each_process_slowly([](Process& process) {
    if (ProcessTimers* timers = ProcessTimers::find(process)) timers->follow_wall_clock();
    if (Ref<Process> held = Ref<Process>::upgrade(&process))
      held->threads.for_each_slowly([](Task& thread) { wake(thread); });
  });
  clock_set_hooks.call();
  return {};
}

[[gnu::flatten]] SYSCALL(clock_gettime, int id, UserOut<timespec> out) {
  return zero_or_error(out.store(to_timespec(TRY(TRY(Clock::named(task, id)).read()))));
}

SYSCALL(clock_getres, int id, UserOut<timespec> out) {
  Nanoseconds resolution = TRY(Clock::named(task, id)).resolution();
  return zero_or_error(out.store_unless_null(to_timespec(resolution)));
}

SYSCALL(clock_settime, int id, UserIn<timespec> time) {
  if (id > CLOCK_REALTIME) return Error(EINVAL);
  timespec given = TRY(time.load());
  if (id < 0) return Error(Clock::named(task, id) ? EPERM : EINVAL);
  return zero_or_error(set_wall_time(task, TRY(to_wall_time(given))));
}

SYSCALL(gettimeofday, UserOut<timeval> time, UserOut<timezone> zone) {
  TRY(time.store_unless_null(to_timeval(wall_clock_now())));
  return zero_or_error(zone.store_unless_null(time_zone.load(relaxed)));
}

SYSCALL(settimeofday, UserIn<timeval> time, UserIn<timezone> zone) {
  constexpr int kFurthestZone = 15 * 60;
  timeval given = time ? TRY(time.load()) : timeval{};
  TRY(to_nanoseconds(timeval{0, given.tv_usec}));
  timezone wanted = zone ? TRY(zone.load()) : time_zone.load(relaxed);
  Nanoseconds now = TRY(to_wall_time(given));
  if (!task.credentials().can(CAP_SYS_TIME)) return Error(EPERM);
  if (wanted.tz_minuteswest < -kFurthestZone || wanted.tz_minuteswest > kFurthestZone) {
    return Error(EINVAL);
  }
  if (time) TRY(set_wall_time(task, now));
  time_zone.store(wanted, relaxed);
  return 0;
}

SYSCALL(time, UserOut<long> out) {
  long now = seconds_of(timestamp_now());
  TRY(out.store_unless_null(now));
  return now;
}

SYSCALL(nanosleep, UserIn<timespec> duration, UserOut<timespec> remaining) {
  return sleep_for(task, Clock(), TRY(to_nanoseconds(TRY(duration.load()))), remaining);
}

SYSCALL(clock_nanosleep, int id, int flags, UserIn<timespec> given, UserOut<timespec> remaining) {
  if (id == CLOCK_THREAD_CPUTIME_ID) return Error(EOPNOTSUPP);
  // The owner of a processor-time clock is looked for only once the time has been read.
  Result<Clock> named = Clock::for_waiting(task, id);
  if (id >= 0) TRY(named);
  Nanoseconds time = TRY(to_nanoseconds(TRY(given.load())));
  Clock clock = TRY(named);
  if (Clock::wakes_machine(id)) {
    if (flags & ~TIMER_ABSTIME) return Error(EINVAL);
    if (!task.credentials().can(CAP_WAKE_ALARM)) return Error(EPERM);
  }
  if (clock.kind() == Clock::Kind::kThread && clock.owner() == task.tid) return Error(EINVAL);
  if (!(flags & TIMER_ABSTIME)) return sleep_for(task, clock, time, remaining);
  Result<> slept = sleep_on(clock, time);
  return slept.error() == ERESTARTSYS ? Error(ERESTARTNOHAND) : zero_or_error(slept);
}

SYSCALL(times, UserOut<tms> out) {
  if (out) {
    ResourceUsage own = task.process().own_usage(), children = task.process().children_usage();
    TRY(out.store({own.user_time / kUserTick, own.system_time / kUserTick,
                   children.user_time / kUserTick, children.system_time / kUserTick}));
  }
  return monotonic_now() / kUserTick;
}

[[gnu::flatten]] SYSCALL(getrusage, int who, UserOut<rusage> out) {
  if (who != RUSAGE_CHILDREN) task.note_memory();
  ResourceUsage usage;
  switch (who) {
    case RUSAGE_SELF: usage = task.process().own_usage(); break;
    case RUSAGE_CHILDREN: usage = task.process().children_usage(); break;
    case RUSAGE_THREAD: usage = task.own_usage(); break;
    default: return Error(EINVAL);
  }
  return zero_or_error(out.store(usage.as_rusage()));
}
