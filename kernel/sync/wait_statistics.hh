// Measuring how long cores spin, in builds with STATS=1. In others this compiles to nothing.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/lib/hook.hh"

// A core has one wait at a time.
inline HookList<void()> spin_begin_hooks, spin_end_hooks;

// Its lifetime is one wait of the function that declares it.
class MeasuredWait : Pinned {
 public:
  [[gnu::always_inline]] MeasuredWait() {
    if constexpr (kStatistics) spin_begin_hooks.call();
  }
  ~MeasuredWait() {
    if constexpr (kStatistics) spin_end_hooks.call();
  }
};

// Spins while another core is in the way.
[[gnu::always_inline]] inline void spin_while(auto blocked) {
  if (!blocked()) return;
  MeasuredWait wait;
  do {
    relax();
  } while (blocked());
}
