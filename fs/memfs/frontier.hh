// The end of a file that several cores extend at once. Each core notes how far it has written, in
// a line of its own, and the size is the furthest of them.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"

class Frontier final : public Retirable, public SlabAllocated<Frontier> {
 public:
  struct alignas(kCacheLine) Lane {
    SpinLock lock;  // held for a whole write
    bool is_closed = false;
    std::atomic<u64> end = 0;
  };

  // Null if memory is out.
  static Frontier* create() {
    Result<HeapArray<Lane>> lanes = HeapArray<Lane>::create(core_count());
    return lanes ? new Frontier(lanes.take()) : nullptr;
  }
  ~Frontier() override = default;

  Lane& own_lane() { return lanes_[this_core()]; }
  // Whether any write has gone past the offset. It takes no lock.
  bool has_passed(u64 offset) const {
    return std::ranges::any_of(lanes_, [=](Lane& lane) { return lane.end.load(acquire) > offset; });
  }
  // Waits for the writes that have begun, refuses later ones, and returns the furthest end.
  [[gnu::noinline]] u64 close() {
    u64 furthest = 0;
    for (Lane& lane : lanes_) {
      Holding locked(lane.lock);
      lane.is_closed = true;
      furthest = std::max(furthest, lane.end.load(relaxed));
    }
    return furthest;
  }

 private:
  explicit Frontier(HeapArray<Lane> lanes) : lanes_(std::move(lanes)) {}

  HeapArray<Lane> lanes_;
};
