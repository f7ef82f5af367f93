// adjtimex: what a time daemon knows of the wall clock's error, and stepping the clock.
//
// All clocks run at the rate that was found at boot, which is what lets a program read them without
// a lock. So whatever would change the rate is refused, and so are leap seconds.
#include <linux/timex.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/system/wall_time.hh"
#include "kernel/task/clock_id.hh"

namespace {

constexpr long kLargestError = 16'000'000;  // in microseconds; the clock is then unsynchronised
constexpr long kTolerance = 500;            // in microseconds a second
constexpr long kTickLength = kUserTick / kMicrosecond;
constexpr u32 kOfAdjtime = ADJ_OFFSET_SINGLESHOT & ~ADJ_OFFSET;
constexpr u32 kOnlyReads = ADJ_OFFSET_SS_READ & ~ADJ_OFFSET_SINGLESHOT;

struct ClockQuality {
  // The most that the clock can be wrong by grows until a daemon states it again.
  void age() {
    i64 seconds = monotonic_now() / kSecond;
    most_error += (seconds - std::exchange(aged_at, seconds)) * kTolerance;
    if (most_error > kLargestError) most_error = kLargestError, status |= STA_UNSYNC;
  }

  void change(const timex& wanted) {
    auto sets = [&](u32 mode) { return wanted.modes & mode; };
    if (sets(ADJ_STATUS)) status = (status & STA_RONLY) | (wanted.status & ~STA_RONLY);
    if (sets(ADJ_NANO)) status |= STA_NANO;
    if (sets(ADJ_MICRO)) status &= ~STA_NANO;
    if (sets(ADJ_MAXERROR)) most_error = std::clamp(wanted.maxerror, 0L, kLargestError);
    if (sets(ADJ_ESTERROR)) likely_error = std::clamp(wanted.esterror, 0L, kLargestError);
    if (sets(ADJ_TIMECONST)) {
      constexpr long kLongest = 10, kOfMicroseconds = 4;
      time_constant = std::clamp(wanted.constant, 0L, kLongest);
      if (!(status & STA_NANO)) time_constant = std::min(time_constant + kOfMicroseconds, kLongest);
    }
  }

  int status = STA_UNSYNC;
  long most_error = kLargestError, likely_error = kLargestError, time_constant = 2;
  i64 aged_at = 0;
};
alignas(kCacheLine) constinit Guarded<ClockQuality> clock_quality;

// As on Linux, what was known of the error says nothing of a clock that has been set.
const Hook forget_quality(clock_set_hooks, [] {
  auto quality = clock_quality.lock();
  quality->status |= STA_UNSYNC;
  quality->most_error = quality->likely_error = kLargestError;
});

Result<> check(const Task& task, const timex& wanted) {
  auto sets = [&](u32 mode) { return wanted.modes & mode; };
  if (sets(kOfAdjtime) && !sets(ADJ_OFFSET)) return Error(EINVAL);
  bool only_reads = !wanted.modes || (sets(kOfAdjtime) && sets(kOnlyReads) && !sets(ADJ_SETOFFSET));
  if (only_reads) return {};
  if (!task.credentials().can(CAP_SYS_TIME)) return Error(EPERM);
  if ((sets(ADJ_OFFSET) && wanted.offset) || (sets(ADJ_FREQUENCY) && wanted.freq) ||
      (sets(ADJ_TICK) && wanted.tick != kTickLength)) {
    return UNIMPLEMENTED(EINVAL, "adjtimex clock_adjtime", "changing the rate of the clock");
  }
  if ((sets(ADJ_TAI) && wanted.constant) ||
      (sets(ADJ_STATUS) && wanted.status & (STA_INS | STA_DEL)))
    return UNIMPLEMENTED(EINVAL, "adjtimex clock_adjtime", "leap seconds");
  return {};
}

Result<> step_clock(const Task& task, const timex& wanted) {
  Nanoseconds unit = wanted.modes & ADJ_NANO ? 1 : kMicrosecond, time = 0;
  if (wanted.time.tv_usec < 0 || wanted.time.tv_usec >= kSecond / unit ||
      __builtin_mul_overflow(wanted.time.tv_sec, kSecond, &time) ||
      __builtin_add_overflow(time, wall_clock_now() + wanted.time.tv_usec * unit, &time)) {
    return Error(EINVAL);
  }
  return set_wall_time(task, time);
}

Result<long> adjust(Task& task, UserInOut<timex> argument) {
  timex wanted = TRY(argument.load());
  TRY(check(task, wanted));
  if (wanted.modes & ADJ_SETOFFSET) TRY(step_clock(task, wanted));
  ClockQuality seen;
  {
    auto quality = clock_quality.lock();
    quality->age();
    if (!(wanted.modes & kOfAdjtime)) quality->change(wanted);
    seen = *quality;
  }
  Nanoseconds now = wall_clock_now();
  constexpr unsigned kFractionBits = 16;
  TRY(argument.store({
      .modes = wanted.modes,
      .maxerror = seen.most_error,
      .esterror = seen.likely_error,
      .status = seen.status,
      .constant = seen.time_constant,
      .precision = 1,
      .tolerance = kTolerance << kFractionBits,
      .time = {now / kSecond, now % kSecond / (seen.status & STA_NANO ? 1 : kMicrosecond)},
      .tick = kTickLength,
  }));
  return seen.status & STA_UNSYNC ? TIME_ERROR : TIME_OK;
}

}  // namespace

SYSCALL(adjtimex, UserInOut<timex> argument) { return adjust(task, argument); }

SYSCALL(clock_adjtime, int id, UserInOut<timex> argument) {
  if (id == CLOCK_REALTIME) return adjust(task, argument);
  TRY(argument.load());
  return Error(Clock::named(task, id) ? EOPNOTSUPP : EINVAL);
}
