// Where a process keeps its timers: each in a slot with a line and a lock of its own.
//
// A POSIX timer's ID is the number of its slot. A new timer tries slots that depend on its creator,
// so calls on different timers meet only by chance. The table grows by levels, each twice as large
// as the last, and a slot never moves.
#pragma once

#include "kernel/signal/signal_timer.hh"
#include "kernel/sync/seqlock.hh"

// Its lock guards the timer too.
struct alignas(kCacheLine) TimerSlot : SeqGuarded<SignalTimer*> {
  bool is_empty() {
    return read([](const SignalTimer* timer) { return !timer; });
  }
  // Calls use(SignalTimer&) under the lock, if there is a timer.
  void with_timer(auto use) {
    if (is_empty()) return;
    if (auto timer = lock(); *timer) use(**timer);
  }
  // Returns whether there was a timer.
  bool clear();
};

class TimerTable : Pinned {
 public:
  // Null if there is no such slot.
  TimerSlot* find(int id) {
    if (static_cast<unsigned>(id) < kFirstLevel) return &first_level_[id];
    return find_in_later_levels(id);
  }
  // The ID of a slot that was empty a moment ago. EAGAIN if the table is full or memory is out.
  Result<int> find_empty(Task& creator);
  // Every ID is below this.
  int size() const { return first_id_of(levels_.load(acquire)); }  // pairs with grow()

 private:
  static constexpr unsigned kFirstLevelBits = 4, kFirstLevel = 1 << kFirstLevelBits;
  static constexpr unsigned kMostLevels = 15;
  static constexpr int first_id_of(unsigned level) { return (kFirstLevel << level) - kFirstLevel; }

  TimerSlot* find_in_later_levels(int id);
  Result<> grow(unsigned levels);

  std::array<TimerSlot, kFirstLevel> first_level_;
  std::atomic<unsigned> levels_ = 1;
  SpinLock growing_;
  std::array<HeapArray<TimerSlot>, kMostLevels - 1> later_levels_;
};
