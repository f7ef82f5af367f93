// The time limits that programs give to calls that wait.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/time/units.hh"

// A deadline that has always passed. Finding it reads no clock.
inline constexpr Nanoseconds kAtOnce = 0;

inline Nanoseconds deadline_after(Nanoseconds duration) {
  return duration ? later_by(monotonic_now(), duration) : kAtOnce;
}

// Negative means for ever.
inline Nanoseconds deadline_from_milliseconds(int timeout) {
  return timeout < 0 ? kForever : deadline_after(timeout * kMillisecond);
}

// Null means for ever.
template <class Time, Direction kDirection>
Result<Nanoseconds> deadline_from(UserPointer<Time, kDirection> timeout) {
  if (!timeout) return kForever;
  return deadline_after(TRY(to_nanoseconds(TRY(timeout.load()))));
}

inline Nanoseconds time_until(Nanoseconds deadline) {
  return std::max<Nanoseconds>(deadline - monotonic_now(), 0);
}
