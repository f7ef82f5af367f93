// The right to log terms. There are few credits, and they flow one way: calls take them on every
// core, and the committer gives them back on one. So a core leases some from a pool, and returns
// what it has too many of. Only when the pool is empty does one core take from the others.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/mem/slab.hh"

namespace ext4 {

class Credits : Pinned {
 public:
  Result<> allocate_shares() {
    shares_ = TRY(HeapArray<Share>::create(core_count()));
    return {};
  }
  u64 limit() const { return limit_.load(relaxed); }
  void set_limit(i64 limit) {
    lease_ = limit / 2 / core_count();
    pool_.left += limit - limit_.exchange(limit);
  }

  // False if so many are not left, or another core is just collecting them.
  [[nodiscard]] bool take(i64 count) {
    Share& own = shares_[this_core()];
    if (own.take(count)) return true;
    if (i64 lease = lease_; pool_.take(count + lease)) return own.left += lease, true;
    if (pool_.take(count)) return true;
    for (Share& share : shares_) pool_.left += share.left.exchange(0);
    return pool_.take(count);
  }
  void give_back(i64 count) {
    Share& own = shares_[this_core()];
    if ((own.left += count) > 2 * lease_ + count) pool_.left += own.left.exchange(0);
  }

 private:
  struct alignas(kCacheLine) Share {
    bool take(i64 count) {
      for (i64 seen = left.load(relaxed); seen >= count;) {
        if (left.compare_exchange_weak(seen, seen - count, relaxed)) return true;
      }
      return false;
    }
    std::atomic<i64> left = 0;
  };

  HeapArray<Share> shares_;
  std::atomic<i64> limit_ = 0, lease_ = 0;
  Share pool_;
};

}  // namespace ext4
