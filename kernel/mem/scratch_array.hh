// An array for the length of a call, which is on the stack if it is short.
#pragma once

#include "kernel/mem/slab.hh"

template <class T, size_t kFew>
class ScratchArray : Pinned {
 public:
  ~ScratchArray() {
    if (many_) free_object(many_);
  }
  Result<std::span<T>> take(size_t count) {
    if (count <= kFew) [[likely]]
      return std::span(few_, count);
    many_ = static_cast<T*>(TRY(or_no_memory(allocate_bytes(count * sizeof(T)))));
    return std::span(many_, count);
  }

 private:
  T* many_ = nullptr;
  T few_[kFew];
};
