#include "kernel/time/process_timers.hh"

#include "kernel/signal/routing.hh"

namespace {

// However short its interval, a timer interrupts no more often. The expiries between are overruns.
constexpr Nanoseconds kShortestPeriod = 100 * kMicrosecond;

// SIGXCPU comes each second after the soft limit, which rises with it, and SIGKILL at the hard one.
void enforce_processor_limit(Process& process) {
  Usage usage = process.own_usage();
  u64 seconds = (usage.user_time + usage.system_time) / kSecond;
  rlimit64& limit = process.limits[RLIMIT_CPU];
  if (seconds >= limit.rlim_max) return send_signal(process, SIGKILL);
  if (seconds < limit.rlim_cur) return;
  limit.rlim_cur = seconds + 1;
  send_signal(process, SIGXCPU);
}

}  // namespace

Nanoseconds SignalTimer::now() const {
  if (!clock_.counts_processor_time()) return on_wall_ ? wall_clock_now() : monotonic_now();
  Result<Nanoseconds> time = clock_.read();
  return time ? *time : 0;
}

TimerSetting SignalTimer::get() const {
  Nanoseconds expiry = expiry_;
  if (expiry == kForever) return {0, interval_};
  Nanoseconds left = expiry - now();
  if (left <= 0 && interval_) left = interval_ + left % interval_;
  return {std::max(left, kMicrosecond), interval_};
}

void SignalTimer::set(TimerSetting setting, bool absolute) {
  cancel();
  last_overrun = 0;
  on_wall_ = absolute && clock_.kind() == Clock::Kind::kWall;
  interval_ = setting.value ? setting.interval : 0;
  expiry_ = kForever;
  if (setting.value == 0) return;
  Nanoseconds time = now();
  expiry_ = std::min(absolute ? setting.value : later_by(time, setting.value), kForever - 1);
  if (expiry_ <= time) expire(time);
  if (!clock_.counts_processor_time() && expiry_ != kForever) start(next_deadline());
}

// Moves past `now`. Returns how many expiries were due, beyond the first.
i64 SignalTimer::advance(Nanoseconds now) {
  Nanoseconds late = now - expiry_;
  expiry_ = interval_ ? later_by(now - late % interval_, interval_) : kForever;
  return interval_ ? std::min<i64>(late / interval_, INT32_MAX) : 0;
}

void SignalTimer::note_delivery(siginfo_t& info) {
  if (interval_ && !clock_.counts_processor_time() && expiry_ <= now()) {
    cancel();
    if (Nanoseconds time = now(); expiry_ <= time) {
      info.si_overrun = std::min<i64>(advance(time) + 1 + info.si_overrun, INT32_MAX);
    }
    start(std::max(next_deadline(), monotonic_now() + kShortestPeriod));
  }
  last_overrun = info.si_overrun;
}

// Returns whether the signal was news to the process.
[[gnu::noinline]] bool SignalTimer::expire(Nanoseconds now) {
  i64 overruns = advance(now);
  if (!notice_.signal) return false;

  siginfo_t info = blank_signal(notice_.signal, notice_.code);
  if (notice_.code == SI_TIMER) {
    info.si_tid = notice_.id;
    info.si_value = notice_.value;
    info.si_overrun = overruns;
  }
  if (!notice_.thread) return *post_signal(process_, info);
  Borrowed<Task> thread = find_task(notice_.thread);
  return thread && &thread->process() == &process_ && *post_signal(*thread, info);
}

Nanoseconds SignalTimer::fire(Nanoseconds monotonic) {
  Nanoseconds time = now();
  bool heeded = time < expiry_ || expire(time);
  return std::max(next_deadline(), monotonic + (heeded ? kShortestPeriod : kTick));
}

void SignalTimer::tick() {
  if (Nanoseconds time = now(); time >= expiry_) expire(time);
}

void SignalTimer::follow_wall_clock() {
  if (!on_wall_) return;
  cancel();
  if (expiry_ != kForever) start(next_deadline());
}

Result<ProcessTimers*> ProcessTimers::of(Process& process) {
  ProcessTimers* timers = process.signals.timers.load(acquire);
  if (timers) return timers;
  ProcessTimers* made = TRY(or_no_memory(new ProcessTimers(process)));
  if (process.signals.timers.compare_exchange_strong(timers, made)) return made;
  delete made;
  return timers;
}

void ProcessTimers::destroy() {
  delete_from(0);
  retire();
}

[[gnu::noinline]] Result<> ProcessTimers::install(size_t slot, Clock clock,
                                                  const SignalTimer::Notice& notice) {
  if (slot >= slots_.size()) {
    auto larger = TRY(HeapArray<SignalTimer*>::create(std::max<size_t>(2 * slot, 8)));
    std::ranges::fill(std::ranges::copy(slots_, larger.begin()).out, larger.end(), nullptr);
    slots_ = std::move(larger);
  }
  slots_[slot] = TRY(or_no_memory(new SignalTimer(process_, clock, notice)));
  return {};
}

Result<> ProcessTimers::create_interval_timer(int which) {
  Holding holding(lock_);
  if (find(which)) return {};
  if (which == ITIMER_REAL) return install(which, Clock(), {SIGALRM});
  bool user_only = which == ITIMER_VIRTUAL;
  Clock clock(Clock::Kind::kProcess, process_.pid(),
              user_only ? Clock::Measure::kSampledUser : Clock::Measure::kSampled);
  return install(which, clock, {user_only ? SIGVTALRM : SIGPROF});
}

Result<int> ProcessTimers::create_posix_timer(Clock clock, SignalTimer::Notice notice,
                                              bool id_as_value) {
  Holding holding(lock_);
  while (find(lowest_free_)) lowest_free_++;
  notice.id = lowest_free_ - kFirstPosixTimer;
  if (id_as_value) notice.value.sival_int = notice.id;
  // Each timer may keep one signal queued.
  if (static_cast<u64>(notice.id) >= process_.limit(RLIMIT_SIGPENDING)) return Error(EAGAIN);
  if (!install(lowest_free_, clock, notice)) return Error(EAGAIN);
  return notice.id;
}

Result<> ProcessTimers::delete_posix_timer(int id) {
  Holding holding(lock_);
  i64 slot = posix_slot(id);
  if (!find(slot)) return Error(EINVAL);
  delete std::exchange(slots_[slot], nullptr);
  lowest_free_ = std::min<size_t>(lowest_free_, slot);
  return {};
}

void ProcessTimers::delete_posix_timers() { delete_from(kFirstPosixTimer); }

void ProcessTimers::delete_from(size_t first) {
  Holding holding(lock_);
  for (size_t slot = first; slot < slots_.size(); slot++) {
    delete std::exchange(slots_[slot], nullptr);
  }
  lowest_free_ = kFirstPosixTimer;
}

void ProcessTimers::note_delivery(siginfo_t& info) {
  Holding holding(lock_);
  if (SignalTimer* timer = find(posix_slot(info.si_tid))) timer->note_delivery(info);
}

void ProcessTimers::tick() {
  if (!needs_ticks_.load(relaxed)) return;
  Holding holding(lock_);
  bool needed = false;
  for (SignalTimer* timer : slots_) {
    if (!timer || !timer->needs_ticks()) continue;
    timer->tick();
    needed = true;
  }
  needs_ticks_.store(needed, relaxed);
}

void ProcessTimers::follow_wall_clock() {
  Holding holding(lock_);
  for (SignalTimer* timer : slots_) {
    if (timer) timer->follow_wall_clock();
  }
}

void charge_cpu_timers(Task& task, Nanoseconds elapsed, bool in_user_mode) {
  constexpr Nanoseconds kMemorySampling = 16 * kTick;
  if (in_user_mode && task.usage.user_time % kMemorySampling < elapsed) task.note_memory();
  Process& process = task.process();
  if (ProcessTimers* timers = process.signals.timers.load(acquire)) timers->tick();
  if (process.limit(RLIMIT_CPU) != RLIM64_INFINITY) enforce_processor_limit(process);
}
