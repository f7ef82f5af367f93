// A second try for what fails for want of memory. The memory may only be waiting for a grace
// period, or lying in other cores' caches.
#pragma once

#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/result.hh"

// For a return to user mode after an allocation was refused. If a call failed for that, it reclaims
// memory, and runs the call again if the call is declared repeatable.
[[gnu::cold]] void retry_syscall(TrapFrame& frame);

// Reclaims memory if `error` comes of a refused allocation. Returns whether to try again.
[[gnu::cold]] bool reclaim_after(int error);

// For a step of a call that cannot be repeated whole. A step that fails must have done nothing.
// There may be a safe point between its two runs.
auto with_retry(auto step) {
  for (bool is_first = true;; is_first = false) {
    auto result = step();
    if (result || !is_first || !reclaim_after(result.error())) [[likely]]
      return result;
  }
}
