// Pages that the kernel uses in place, and that a program maps. They need not be contiguous, so no
// item may straddle two.
#pragma once

#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"

namespace uring {

class SharedPages : Pinned {
 public:
  ~SharedPages();
  // Once. They start as zeros. It has safe points.
  Result<> allocate(size_t bytes);

  template <class T>
  T& at(u32 offset) const {
    return *reinterpret_cast<T*>(pages_[offset >> kPageShift] + offset % kPageSize);
  }
  size_t count() const { return count_; }
  // Null beyond the last.
  Page* page(u64 index) const { return index < count_ ? Page::containing(pages_[index]) : nullptr; }

 private:
  HeapArray<u8*> pages_;
  size_t count_ = 0;
};

}  // namespace uring
