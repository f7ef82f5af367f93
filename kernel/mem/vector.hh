// An array on the heap that grows, for items that can be copied as bytes.
#pragma once

#include "kernel/lib/string.hh"
#include "kernel/mem/slab.hh"

template <class T>
  requires std::is_trivially_copyable_v<T>
class Vector : Pinned {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) const { return storage_[index]; }
  T* begin() const { return storage_.data(); }
  T* end() const { return begin() + size_; }
  T& back() const { return end()[-1]; }

  // After this, so many more items can be added without failing.
  Result<> reserve(size_t more) {
    if (size_ + more <= storage_.size()) return {};
    auto larger = TRY(HeapArray<T>::create(
        std::max({size_ + more, 2 * storage_.size(), kCacheLine / sizeof(T)})));
    if (size_ > 0) copy_bytes(larger.data(), begin(), size_ * sizeof(T));
    storage_ = std::move(larger);
    return {};
  }
  Result<> insert(size_t index, const T& item) {
    TRY(reserve(1));
    move_bytes(begin() + index + 1, begin() + index, (size_++ - index) * sizeof(T));
    storage_[index] = item;
    return {};
  }
  Result<> push_back(const T& item) { return insert(size_, item); }

  void erase(size_t index) {
    move_bytes(begin() + index, begin() + index + 1, (--size_ - index) * sizeof(T));
  }
  void truncate(size_t size) { size_ = size; }
  // It frees the storage too.
  void clear() {
    storage_ = {};
    size_ = 0;
  }

 private:
  HeapArray<T> storage_;
  size_t size_ = 0;
};
