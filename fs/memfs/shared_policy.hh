// The memory policies of a file's pages. They bind whoever fills a hole, through any mapping or by
// writing, and last as long as the file.
#pragma once

#include "kernel/mem/policy.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/work.hh"
#include "vm/radix/radix_array.hh"

class SharedPolicy final : private Work, public SlabAllocated<SharedPolicy> {
 public:
  // It takes no lock.
  MemoryPolicy at(u64 index) const;
  // It has safe points.
  Result<> set(Range indices, MemoryPolicy policy);
  // Deletes it soon. Nobody may be using it.
  void discard() { queue(); }

 private:
  using Array = RadixArray<MemoryPolicy>;
  void run() override;

  Array policies_{Array::kMaxHeight};
};
