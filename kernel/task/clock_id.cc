#include "kernel/task/clock_id.hh"

#include "kernel/task/targets.hh"

namespace {

// A negative ID holds the complement of a process or thread ID, above these bits.
constexpr int kMeasureBits = 3, kThreadBit = 4, kOwnerShift = 3;

[[gnu::noinline]] Result<Clock> processor_clock(const Task& caller, int id) {
  int owner = id_meant_by(caller.process(), ~(id >> kOwnerShift));
  auto measure = static_cast<Clock::Measure>(id & kMeasureBits);
  if (measure > Clock::Measure::kExact) return Error(EINVAL);
  if (id & kThreadBit) {
    Borrowed<Task> thread = find_task(owner ?: caller.tid);
    if (!thread || &thread->process() != &caller.process()) return Error(EINVAL);
    return Clock(Clock::Kind::kThread, thread->tid, measure);
  }
  if (owner == 0 || owner == caller.tid) owner = caller.process().pid();
  if (!find_process(owner)) return Error(EINVAL);
  return Clock(Clock::Kind::kProcess, owner, measure);
}

}  // namespace

Result<Clock> Clock::named(const Task& caller, int id) {
  auto coarse = [](Clock clock) {
    clock.coarse_ = true;
    return clock;
  };
  switch (id) {
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME_ALARM:
    case CLOCK_BOOTTIME: return Clock(Kind::kMonotonic);
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI: return Clock(Kind::kWall);
    case CLOCK_MONOTONIC_COARSE: return coarse(Clock(Kind::kMonotonic));
    case CLOCK_REALTIME_COARSE: return coarse(Clock(Kind::kWall));
    case CLOCK_PROCESS_CPUTIME_ID: return Clock(Kind::kProcess, caller.process().pid());
    case CLOCK_THREAD_CPUTIME_ID: return Clock(Kind::kThread, caller.tid);
    default: return id < 0 ? processor_clock(caller, id) : Error(EINVAL);
  }
}

bool Clock::has_owner(int id) {
  return id < 0 && (id & (kThreadBit | kMeasureBits)) != kMeasureBits;
}

Result<Clock> Clock::for_waiting(const Task& caller, int id) {
  Clock clock = TRY(named(caller, id));
  if (clock.coarse_ || id == CLOCK_MONOTONIC_RAW) return Error(EOPNOTSUPP);
  return clock;
}

Result<Nanoseconds> Clock::read() const {
  switch (kind_) {
    case Kind::kMonotonic: return monotonic_now();
    case Kind::kWall: return coarse_ ? coarse_now() : wall_clock_now();
    default: return read_processor_time();
  }
}

[[gnu::noinline, gnu::flatten]] Result<Nanoseconds> Clock::read_processor_time() const {
  Task& caller = current_task();
  if (kind_ == Kind::kThread) {
    Borrowed<Task> thread = owner_ == caller.tid ? &caller : find_task(owner_);
    if (!thread) return Error(EINVAL);
    return measured(thread->sampled_usage(), measure_);
  }
  Borrowed<Process> process = owner_ == caller.tid ? &caller.process() : find_process(owner_);
  if (!process) return Error(EINVAL);
  return measured(process->sampled_usage(), measure_);
}

Nanoseconds Clock::measured(const ResourceUsage& usage, Measure measure) {
  switch (measure) {
    case Measure::kSampled: return usage.user_time + usage.system_time;
    case Measure::kSampledUser: return usage.user_time;
    default: return usage.run_time;
  }
}
