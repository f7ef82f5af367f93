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
  kEnd,
};

struct alignas(kCacheLine) EventCounts : std::array<u64, std::to_underlying(Event::kEnd)> {};
extern "C" PerCore<EventCounts> event_counts;

constexpr bool is_counted(Event event) { return kStatistics || event > Event::kPageFault; }

inline void count_event(Event event) {
  if (is_counted(event)) (*event_counts)[std::to_underlying(event)]++;
}
