// Time, in nanoseconds. Reading a clock writes nothing.
#pragma once

#include "kernel/lib/base.hh"

using Nanoseconds = i64;
inline constexpr Nanoseconds kMicrosecond = 1000, kMillisecond = 1000'000, kSecond = 1000'000'000;
inline constexpr Nanoseconds kForever = INT64_MAX;

// How often a busy core is interrupted, and so the length of a time slice and of an epoch.
inline constexpr Nanoseconds kTick = 4 * kMillisecond;

// Since boot.
Nanoseconds monotonic_now();

// What to add to the monotonic clock to get the time since 1970.
Nanoseconds wall_clock_offset();
inline Nanoseconds wall_clock_now() { return monotonic_now() + wall_clock_offset(); }
void set_wall_clock(Nanoseconds now);

struct alignas(kCacheLine) CoarseClock {
  std::atomic<Nanoseconds> wall;
};
extern CoarseClock coarse_clock;

// The wall clock as of the last tick, for timestamps.
inline Nanoseconds coarse_now() { return coarse_clock.wall.load(relaxed); }
void update_coarse_clock(Nanoseconds monotonic);

void spin_for(Nanoseconds duration);
