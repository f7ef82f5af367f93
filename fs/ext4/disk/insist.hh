// Once a change has been promised, a want of memory must not lose it.
#pragma once

#include "kernel/sched/scheduler.hh"
#include "kernel/time/clock.hh"

namespace ext4 {

// Repeats an attempt to allocate until it succeeds. It may sleep.
auto insist(auto attempt) {
  for (;; sleep_until(monotonic_now() + kTick)) {
    if (auto result = attempt()) return result.take();
  }
}

}  // namespace ext4
