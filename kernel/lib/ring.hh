// A bounded double-ended queue. Its owner provides the locking.
#pragma once

#include "kernel/lib/base.hh"

template <class T, size_t kCapacity>
class Ring {
  static_assert(std::has_single_bit(kCapacity));

 public:
  size_t size() const { return end_ - begin_; }
  size_t room() const { return kCapacity - size(); }
  bool empty() const { return begin_ == end_; }

  T& operator[](size_t index) { return items_[(begin_ + index) % kCapacity]; }
  const T& operator[](size_t index) const { return items_[(begin_ + index) % kCapacity]; }
  T& back() { return (*this)[size() - 1]; }

  // The first items, as far as they are contiguous.
  std::span<const T> front_run() const {
    size_t first = begin_ % kCapacity;
    return {&items_[first], std::min(size(), kCapacity - first)};
  }

  // These drop what does not fit.
  void push(T item) {
    if (room()) items_[end_++ % kCapacity] = item;
  }
  void push(std::span<const T> items) {
    for (items = items.first(std::min(items.size(), room())); !items.empty();) {
      size_t first = end_ % kCapacity, count = std::min(items.size(), kCapacity - first);
      std::copy_n(items.data(), count, &items_[first]);
      end_ += count;
      items = items.subspan(count);
    }
  }

  void drop_front(size_t count) { begin_ += count; }
  void drop_back(size_t count) { end_ -= count; }
  void clear() { begin_ = end_; }

 private:
  size_t begin_ = 0, end_ = 0;
  std::array<T, kCapacity> items_;
};
