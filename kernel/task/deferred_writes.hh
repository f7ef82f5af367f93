// Bytes that a task's copy could not put in its memory, because the page was not loaded.
//
// The copy may have held spin locks, and its call may already have had an effect, such as taking a
// message. So the copy succeeds, and its bytes wait here until the task can sleep.
#pragma once

#include "kernel/lib/list.hh"
#include "kernel/mem/slab.hh"

class DeferredWrites {
 public:
  bool empty() const { return writes_.empty(); }
  // Whether a write to this address must wait too, so as to stay behind an earlier one.
  bool has_page_of(u64 address) const;
  // Keeps bytes for one page, or zeros if `from` is null. Fails if there are too many already.
  Result<> add(u64 address, const void* from, size_t size);

  // For the running task: makes the writes, in order. EFAULT if a page cannot be loaded or has
  // gone. It is a safe point, unless there are none.
  Result<> flush() { return empty() ? Result<>() : wait_and_write(); }

 private:
  struct Write : SlabAllocated<Write> {
    u64 address;
    HeapArray<u8> bytes;
    ListLink<Write> link;
  };
  [[gnu::cold]] Result<> wait_and_write();

  List<Write, &Write::link> writes_;
  u32 count_ = 0;
  bool is_flushing_ = false;
};
