// Time, in nanoseconds. Reading a clock writes nothing.
#pragma once

#include "kernel/lib/base.hh"

using Nanoseconds = i64;
inline constexpr Nanoseconds kMicrosecond = 1000, kMillisecond = 1000'000, kSecond = 1000'000'000;
inline constexpr Nanoseconds kForever = INT64_MAX;

// How often a busy core is interrupted, and so the length of a time slice and of an epoch.
inline constexpr Nanoseconds kTick = 4 * kMillisecond;

// Turns the time stamp counter, which runs in step on all cores, into time. Fixed at boot.
struct ClockScale {
  static constexpr unsigned kShift = 32;
  u64 origin, multiplier;
};

// All that reading a clock needs. Programs can read this page too, for the vDSO.
struct alignas(kPageSize) ClockPage {
  ClockScale scale;
  std::atomic<Nanoseconds> wall_offset;
  alignas(kCacheLine) std::atomic<Nanoseconds> coarse_wall;
};
[[gnu::visibility("hidden")]] extern ClockPage clock_page;

// Since boot.
inline Nanoseconds monotonic_now() {
  unsigned __int128 cycles = __builtin_ia32_rdtsc() - clock_page.scale.origin;
  return static_cast<Nanoseconds>(cycles * clock_page.scale.multiplier >> ClockScale::kShift);
}

// What to add to the monotonic clock to get the time since 1970.
inline Nanoseconds wall_clock_offset() { return clock_page.wall_offset.load(relaxed); }
inline Nanoseconds wall_clock_now() { return monotonic_now() + wall_clock_offset(); }
void set_wall_clock(Nanoseconds now);

// The wall clock as of the last tick, for timestamps.
inline Nanoseconds coarse_now() { return clock_page.coarse_wall.load(relaxed); }
void update_coarse_clock(Nanoseconds monotonic);

void spin_for(Nanoseconds duration);
