// The items of an epoll that may be ready, in the order in which they became so.
//
// An event puts its item in a *lane*, chosen by the descriptor, and notes the time. So events on
// different files share no line. A collector merges the lanes by those times, as in OpLog
// (Boyd-Wickizer et al., 2014), and polls each item. It *keeps* those that are level-triggered and
// ready, in a list that only collectors touch. The times decide the order and nothing else.
//
// Lock order: collecting_, the locks of the watched files, an item's request, a lane.
#pragma once

#include "kernel/ipc/epoll/item.hh"

class ReadyList : Pinned {
 public:
  Result<> initialize();

  void add(EpollItem& item);
  // For an item that gets no more events. Retires it, or leaves that to the next collector.
  void remove(EpollItem& item);

  // An item is kept before it leaves its lane, so the second look at the kept ones cannot miss it.
  bool may_have_events() const {
    return has_kept_.load(relaxed) || has_arrivals() || has_kept_.load(relaxed);
  }
  // Reports each item once at most. It may have safe points, for which it holds `own`.
  Result<long> collect(File& own, UserOut<epoll_event> to, int capacity);
  // It has no safe point. After a batch of items that are not ready, it answers that the rest may
  // be.
  bool has_events();

 private:
  using Place = EpollItem::Place;
  using Items = List<EpollItem, &EpollItem::ready_link>;
  static constexpr u64 kNever = UINT64_MAX;
  struct alignas(kCacheLine) Lane {
    SpinLock lock;
    std::atomic<u64> oldest = kNever;  // when the first item was queued
    Items items;

    void remove(EpollItem& item);
  };
  // One call's walk.
  struct Collection {
    u64 number = 0;
    u32 lanes = 0;  // those that may have an item which it has not seen
    bool is_finished = false;
    int count = 0;
  };

  Lane& lane_of(const EpollItem& item) const { return lanes_[item.fd & last_lane_]; }
  bool has_arrivals() const {
    for (const Lane* lane = &lanes_[last_lane_];; lane--) {
      if (lane->oldest.load(acquire) != kNever) return true;  // pairs with Lane::remove()
      if (lane == lanes_.begin()) return false;
    }
  }
  void begin(Collection& collection);
  EpollItem* next_unseen(Collection& collection);
  std::pair<EpollItem*, u32> keep_oldest(EpollItem* kept, u32 lanes, u64 collection);
  bool keep_for_later(EpollItem& item, u64 collection, u32 lanes);
  void drop_unless_notified(EpollItem& item, u32 event_count, u64 collection);
  Result<> collect_batch(Collection& collection, UserOut<epoll_event> to, int capacity);
  Result<> collect_rest(File& own, Collection& collection, UserOut<epoll_event> to, int capacity);

  HeapArray<Lane> lanes_;
  size_t last_lane_ = 0;  // one less than a power of two

  alignas(kCacheLine) SpinLock collecting_;
  std::atomic<bool> has_kept_ = false;
  u64 collections_ = 0;
  Items kept_;
};
