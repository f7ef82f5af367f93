// Measuring how long cores spin, in builds with STATS=1. In others this compiles to nothing.
#pragma once

#include "kernel/arch/cpu/core.hh"

#ifdef ABEL_STATISTICS
inline constexpr bool kStatistics = true;
#else
inline constexpr bool kStatistics = false;
#endif

// Its lifetime is one wait of the function that declares it.
class MeasuredWait : Pinned {
 public:
  [[gnu::always_inline]] MeasuredWait() {
    if constexpr (kStatistics) begin();
  }
  ~MeasuredWait() {
    if constexpr (kStatistics) end();
  }

 private:
  // kernel/debug/waits.cc defines these.
  void begin();
  void end();

  struct StackTotals* totals_ = nullptr;
  u64 start_ = 0;
};

// Spins while another core is in the way.
[[gnu::always_inline]] inline void spin_while(auto blocked) {
  if (!blocked()) return;
  MeasuredWait wait;
  do {
    relax();
  } while (blocked());
}
