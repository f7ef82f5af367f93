// Between nanoseconds and the structures in which programs give times.
#pragma once

#include <linux/time.h>

#include "kernel/lib/result.hh"
#include "kernel/time/clock.hh"

// The unit of times(), /proc/stat and AT_CLKTCK.
inline constexpr Nanoseconds kUserTick = 10 * kMillisecond;

// `duration` is not negative. A sum too large to hold is kForever.
constexpr Nanoseconds later_by(Nanoseconds time, Nanoseconds duration) {
  return time > kForever - duration ? kForever : time + duration;
}

// EINVAL if a field is out of range. Centuries become kForever.
constexpr Result<Nanoseconds> to_nanoseconds(const timespec& time) {
  if (static_cast<u64>(time.tv_nsec) >= kSecond) return Error(EINVAL);
  if (static_cast<u64>(time.tv_sec) < kForever / kSecond) [[likely]]
    return time.tv_sec * kSecond + time.tv_nsec;
  return time.tv_sec < 0 ? Error(EINVAL) : Result(kForever);
}
constexpr Result<Nanoseconds> to_nanoseconds(const timeval& time) {
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Error(EINVAL);
  return to_nanoseconds(timespec{time.tv_sec, time.tv_usec * kMicrosecond});
}

// `time` is not negative, which makes the division shorter.
constexpr timespec to_timespec(Nanoseconds time) {
  i64 seconds = static_cast<u64>(time) / kSecond;
  return {seconds, time - seconds * kSecond};
}
constexpr timeval to_timeval(Nanoseconds time) {
  auto [seconds, nanoseconds] = to_timespec(time);
  return {seconds, static_cast<u32>(nanoseconds) / u32{kMicrosecond}};
}
