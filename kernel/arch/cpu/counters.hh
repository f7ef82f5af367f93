// Events that each core counts for itself.
#pragma once

#include "kernel/arch/cpu/core.hh"

enum class Event : u8 {
  // On fast paths, and so only in builds with statistics. entry.S counts the first.
  kSystemCall,
  kPageFault,

  kTimerInterrupt,
  kWakeInterrupt,
  kShootdownInterrupt,
  kDeviceInterrupt,
  kNmi,
  kShootdownSent,
  kTaskMoved,
  kPoolVisit,
  kTlbFlush,  // of a whole address space, or more
  kPageFlush,
  kRootLoad,
  kMsrWrite,
  kInterruptSent,
  kEnd,
};

struct alignas(kCacheLine) EventCounts : std::array<PerCore<u64>, std::to_underlying(Event::kEnd)> {
};
extern "C" EventCounts event_counts;

constexpr bool is_counted(Event event) { return kStatistics || event > Event::kPageFault; }

// One instruction, on a line that no other core writes.
inline void count_event(Event event, i64 times = 1) {
  if (is_counted(event)) event_counts[std::to_underlying(event)].add(times);
}
inline u64 count_of(Event event, unsigned core) {
  return event_counts[std::to_underlying(event)].on(core);
}
