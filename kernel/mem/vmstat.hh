// What memory is used for, as /proc/meminfo and /proc/vmstat tell it.
#pragma once

#include "kernel/arch/cpu/core.hh"

// A figure of which each core keeps its own part, changing it with one instruction.
class PerCoreCounter {
 public:
  void add(i64 delta) { parts_.add(delta); }
  // It reads a line of every core's.
  u64 total() {
    i64 sum = 0;
    for (unsigned core = 0; core < core_count(); core++) sum += parts_.on(core);
    return std::max<i64>(sum, 0);
  }

 private:
  PerCore<i64> parts_;
};

struct alignas(kCacheLine) Vmstat {
  PerCoreCounter anonymous_pages;
  PerCoreCounter file_pages, shmem_pages;  // of ramfs and the root, and of other files
  PerCoreCounter slab_pages;               // and larger objects
  PerCoreCounter vmalloc_pages, stack_pages;
  PerCoreCounter page_faults, oom_kills;
};
extern Vmstat vmstat;
