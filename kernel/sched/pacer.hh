// Safe points for long loops. No path should run for 500,000 instructions without one.
#pragma once

#include "kernel/lib/check.hh"
#include "kernel/sched/scheduler.hh"

// So much work between safe points, or less in the sanitized kernel, whose code is longer.
constexpr unsigned paced(unsigned work) { return kSanitized ? (work + 3) / 4 : work; }

// Makes every so many turns of a loop a safe point. A short loop has none.
class Pacer {
 public:
  explicit constexpr Pacer(unsigned turns) : turns_(paced(turns)), left_(turns_) {}

  // Counts a turn, and returns whether it is time for yield_point().
  bool is_due() {
    if (--left_ > 0) [[likely]]
      return false;
    left_ = turns_;
    return true;
  }
  void step() {
    if (is_due()) yield_point();
  }

 private:
  unsigned turns_, left_;
};
