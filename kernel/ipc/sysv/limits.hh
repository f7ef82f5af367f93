// The limits on System V's objects, which /proc/sys/kernel shows and sets.
#pragma once

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/setting.hh"

// How many of each kind there is room for.
inline constexpr int kMostIpcObjects = 4096;

// For one kind of object. Sizes are in semaphores or pages, and a queue has none.
struct IpcLimits {
  constexpr IpcLimits(i64 largest, i64 largest_total)
      : objects(kMostIpcObjects, 0, kMostIpcObjects),
        total_size(largest * kMostIpcObjects, 0, largest_total),
        unreachable_total(largest * kMostIpcObjects) {}
  // If not, a table cannot exceed them, and so need not be counted.
  bool are_lowered() const {
    return objects.get() < kMostIpcObjects || total_size.get() < unreachable_total;
  }

  Setting objects, total_size;
  const i64 unreachable_total;
};

// These start at Linux's defaults.
inline constexpr int kLargestSemaphoreSet = 32000, kMostSemaphoreOperations = 500;
inline constinit IpcLimits semaphore_limits(kLargestSemaphoreSet, INT32_MAX);
inline constinit Setting largest_semaphore_set(kLargestSemaphoreSet, 0, kLargestSemaphoreSet);
inline constinit Setting most_semaphore_operations(kMostSemaphoreOperations, 0,
                                                   kMostSemaphoreOperations);

inline constinit IpcLimits message_queue_limits(0, 0);
inline constinit Setting largest_message(8192, 0, 1 << 20);
inline constinit Setting usual_queue_bytes(16384, 0, INT32_MAX);

inline constinit IpcLimits segment_limits(pages_for(USER_LIMIT), INT64_MAX);
inline constinit Setting largest_segment(USER_LIMIT, 0, INT64_MAX);
