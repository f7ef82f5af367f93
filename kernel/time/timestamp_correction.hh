// Bringing a time-stamp counter into step by overwriting it.
#pragma once

#include "kernel/lib/base.hh"

// The cycles between reading the counter and writing it are lost, and about as many each time. So
// whatever error remains after one write is added to all later ones.
class TimestampCorrection {
 public:
  // What to add to a counter that is `behind` by this many cycles.
  i64 step_for(i64 behind) {
    if (std::exchange(has_written_, true)) lost_ += behind;
    return behind + lost_;
  }

 private:
  i64 lost_ = 0;
  bool has_written_ = false;
};
