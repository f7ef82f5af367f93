// A limit that all cores draw on without sharing a line, and that is exact all the same.
//
// What is left is divided among the cores. A core takes from its own share, and gives back to it.
// Only one whose share runs out locks the quota, collects every share, and divides them again,
// keeping half. So a core that takes all that there is does that a logarithmic number of times.
//
// With no limit, the shares just count, downwards from zero.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/spinlock.hh"

class Quota : Pinned {
 public:
  static constexpr u64 kUnlimited = 0;

  Result<> allocate_shares();

  // False if so much is not left.
  [[nodiscard]] bool take(i64 amount) {
    if (mode_.load(relaxed) != Mode::kCounting) [[unlikely]]
      return take_within_limit(amount);
    count(-amount);
    return true;
  }
  void give_back(i64 amount) {
    if (mode_.load(relaxed) != Mode::kCounting) [[unlikely]] {
      own_share().fetch_add(amount, relaxed);
    } else {
      count(amount);
    }
  }

  u64 limit() const { return limit_.load(relaxed); }
  // It reads a line of every core's, and writes nothing unless it meets a collection.
  u64 used();
  // The caller keeps calls apart. It may sleep. While more than the limit is used, nothing can be
  // taken.
  void set_limit(u64 limit);

 private:
  class Collection;
  // Once there has been a limit, other cores may collect a share, so it changes atomically.
  enum class Mode : u8 { kCounting, kCountingAtomically, kLimiting };
  struct alignas(kCacheLine) Share {
    std::atomic<i64> left = 0;
  };

  std::atomic<i64>& own_share() const { return shares_[this_core()].left; }
  void count(i64 change) const {
    std::atomic<i64>& share = own_share();
    share.store(share.load(relaxed) + change, relaxed);
  }
  bool take_within_limit(i64 amount);
  i64 collect();
  void divide(i64 left);

  HeapArray<Share> shares_;  // their sum is the limit, less what is used
  std::atomic<Mode> mode_ = Mode::kCounting;
  std::atomic<u64> limit_ = kUnlimited;
  alignas(kCacheLine) SpinLock collection_lock_;
  std::atomic<u32> version_ = 0;
};
