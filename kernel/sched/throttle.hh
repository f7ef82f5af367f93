// The limit on real-time threads, without which one that spins would keep a core from its worker
// and from every ordinary program.
//
// Once they have had `runtime` of a core within a `period`, ordinary threads come first there for
// the rest of it. Each core keeps its own account, from what its ticks find.
#pragma once

#include "kernel/time/clock.hh"

namespace throttle {

// In microseconds, as /proc/sys/kernel has them. A negative runtime is no limit.
struct alignas(kCacheLine) Settings {
  std::atomic<int> period = 1'000'000, runtime = 950'000;
};
extern Settings settings;

void charge(Nanoseconds elapsed, Nanoseconds now);
bool applies(Nanoseconds now);

}  // namespace throttle
