// Adds up events by the kernel stack on which they happen.
//
// Each core writes only a table of its own, so recording shares no cache line and takes no lock.
// A recorder is used either in NMIs or outside them, never both. A reader may miss the newest
// events.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/log/backtrace.hh"
#include "kernel/mem/slab.hh"

struct Stack {
  std::array<char, 16> task_name;
  Backtrace calls;

  bool operator==(const Stack&) const = default;
};

struct StackTotals {
  Stack stack;
  u64 events;  // zero in an unused row
  u64 cycles, longest;
};

class Recorder {
 public:
  // Forgets all earlier events. The caller keeps calls to these two apart.
  Result<> start();
  void stop() { running_.store(false); }
  bool running() const { return running_.load(acquire); }

  // Counts one event. Null if this core's table is full.
  StackTotals* record(const Stack& stack);

  struct Report {
    HeapArray<StackTotals> storage;
    std::span<StackTotals> rows;  // for all cores together
    u64 lost_events = 0;
  };
  Result<Report> report() const;

 private:
  struct Table;
  std::atomic<bool> running_ = false;
  std::array<std::atomic<Table*>, kMaxCores> tables_{};  // never freed, since an NMI may be in one
};
