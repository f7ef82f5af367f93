// How threads share a core. Each has a virtual time, which advances while it runs, the faster the
// less it weighs. The one that is furthest behind runs next, as in stride scheduling (Waldspurger
// and Weihl, 1995).
#pragma once

#include "kernel/time/clock.hh"

// In nanoseconds of a thread of the usual weight. It wraps, so only differences mean anything.
using VirtualTime = u64;
constexpr Nanoseconds lead_over(VirtualTime one, VirtualTime other) {
  return static_cast<Nanoseconds>(one - other);
}

inline constexpr unsigned kUsualWeight = 1024, kIdleWeight = 3;
unsigned weight_of(int policy, int nice);

constexpr Nanoseconds to_virtual(Nanoseconds real, u64 weight) {
  return static_cast<Nanoseconds>(static_cast<u64>(real) * kUsualWeight / weight);
}
constexpr Nanoseconds to_real(Nanoseconds span, unsigned weight) {
  return span * weight / kUsualWeight;
}

// How far a thread can fall behind the others by sleeping, however long it sleeps.
inline constexpr Nanoseconds kSleeperCredit = 3 * kMillisecond;
// How far a woken thread must be behind the running one to take the core from it.
inline constexpr Nanoseconds kWakeUpMargin = 500 * kMicrosecond;
// No thread gets further ahead by running, though one that has slept for months may seem to be.
inline constexpr Nanoseconds kLongestLead = to_virtual(2 * kTick, kIdleWeight);
