// A half-open interval of page numbers, or of other keys.
#pragma once

#include "kernel/lib/base.hh"

// The keys from `first` up to, but not including, `end`.
struct Range {
  u64 first = 0, end = 0;

  u64 size() const { return end - first; }
  bool empty() const { return first >= end; }
  bool covers(Range other) const { return first <= other.first && other.end <= end; }
  Range operator&(Range other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
  // The least range that covers both.
  Range hull(Range other) const { return {std::min(first, other.first), std::max(end, other.end)}; }
};

// The aligned block of so many keys that holds the key.
inline Range aligned_around(u64 key, u64 size) {
  return {round_down(key, size), round_down(key, size) + size};
}
