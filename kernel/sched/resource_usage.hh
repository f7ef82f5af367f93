#pragma once

#include <linux/resource.h>

#include "kernel/lib/result.hh"
#include "kernel/time/clock.hh"

// What a thread has consumed. Times are sampled at each tick.
struct ResourceUsage {
  Nanoseconds user_time = 0, system_time = 0;
  Nanoseconds run_time = 0;  // exact, but only in sums: a live thread has cpu_time()
  u64 page_faults = 0, sleeps = 0, preemptions = 0;
  u64 peak_pages = 0;  // in memory; a sum has the largest

  struct Transfers {
    u64 bytes = 0, calls = 0;

    // Passes on what a call has returned.
    Result<size_t> count(Result<size_t> moved) {
      bytes += *moved, calls++;
      return moved;
    }
  } reads, writes;

  ResourceUsage& operator+=(const ResourceUsage& other);
  rusage as_rusage() const;
};
