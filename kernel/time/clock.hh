// Time, in nanoseconds. Reading a clock writes nothing.
#pragma once

#include "kernel/lib/base.hh"

using Nanoseconds = i64;
inline constexpr Nanoseconds kMicrosecond = 1000, kMillisecond = 1000'000, kSecond = 1000'000'000;
inline constexpr Nanoseconds kForever = INT64_MAX;

// How often a busy core is interrupted, and so the length of a time slice and of an epoch.
inline constexpr Nanoseconds kTick = 4 * kMillisecond;

// A wall-clock time as files keep it: the seconds, above 30 bits of nanoseconds. It orders as time
// does, and stat takes it apart without dividing.
using Timestamp = i64;
inline constexpr unsigned kNanosecondBits = 30;
constexpr Timestamp make_timestamp(i64 seconds, i64 nanoseconds) {
  constexpr i64 kLatest = INT64_MAX >> kNanosecondBits;
  return std::clamp(seconds, -kLatest, kLatest) << kNanosecondBits | nanoseconds;
}
constexpr i64 seconds_of(Timestamp time) { return time >> kNanosecondBits; }
constexpr u32 nanoseconds_of(Timestamp time) { return time & ((1 << kNanosecondBits) - 1); }
constexpr Nanoseconds since_1970(Timestamp time) {
  return seconds_of(time) * kSecond + nanoseconds_of(time);
}

// Turns the time stamp counter, which runs in step on all cores, into time. Fixed at boot.
struct ClockScale {
  static constexpr unsigned kShift = 32;
  u64 origin, multiplier;
};

// All that reading a clock needs. Programs can read this page too, for the vDSO.
struct alignas(kPageSize) ClockPage {
  ClockScale scale;
  std::atomic<Nanoseconds> wall_offset;
  alignas(kCacheLine) std::atomic<Timestamp> coarse_wall;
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

// The wall clock as of the last tick.
inline Timestamp timestamp_now() { return clock_page.coarse_wall.load(relaxed); }
inline Nanoseconds coarse_now() { return since_1970(timestamp_now()); }
void update_coarse_clock(Nanoseconds monotonic);

// For booting and halting: it serves no other core meanwhile.
void spin_for(Nanoseconds duration);
