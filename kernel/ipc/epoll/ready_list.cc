#include "kernel/ipc/epoll/ready_list.hh"

#include "kernel/arch/cpu/cpu.hh"

namespace {

// A collector reads every lane.
constexpr unsigned kMostLanes = 16;
// How many items are polled without a safe point.
constexpr unsigned kItemsInBatch = 1024;

u32 poll_item(EpollItem& item, const EpollItem::Request& request) {
  return item.is_removed.load(relaxed) ? 0 : item.file.poll(nullptr) & request.interest();
}

// Unless the program has armed it again since.
[[gnu::noinline]] void disarm(EpollItem& item, u32 edition) {
  auto request = item.request.lock();
  if (request->edition == edition) request->events &= kEpollModes;
}

}  // namespace

Result<> ReadyList::initialize() {
  lanes_ = TRY(HeapArray<Lane>::create(std::min(std::bit_ceil(core_count()), kMostLanes)));
  last_lane_ = lanes_.size() - 1;
  return {};
}

void ReadyList::add(EpollItem& item) {
  Lane& lane = lane_of(item);
  Holding locked(lane.lock);
  item.event_count.store(item.event_count.load(relaxed) + 1, release);
  if (item.place.load(relaxed) != Place::kNone) return;
  item.place.store(Place::kInLane, relaxed);
  item.queued_at = cpu::timestamp();
  if (lane.items.empty()) lane.oldest.store(item.queued_at, relaxed);
  lane.items.push_back(&item);
}

void ReadyList::Lane::remove(EpollItem& item) {
  items.remove(&item);
  oldest.store(items.empty() ? kNever : items.front()->queued_at, release);
}

void ReadyList::remove(EpollItem& item) {
  item.is_removed.store(true, relaxed);
  if (item.place.load(acquire) == Place::kNone) return item.retire();  // pairs with the drop
  Lane& lane = lane_of(item);
  Holding locked(lane.lock);
  Place place = item.place.load(relaxed);
  if (place == Place::kInLane) lane.remove(item);
  place == Place::kKept ? item.place.store(Place::kAbandoned, relaxed) : item.retire();
}

void ReadyList::begin(Collection& collection) {
  collection.number = ++collections_;
  collection.lanes = has_arrivals() ? (1U << lanes_.size()) - 1 : 0;
}

// The oldest item, which is then the first that is kept. What lies behind an item that the
// collection has seen came after the collection began, or has been seen by a later one.
EpollItem* ReadyList::next_unseen(Collection& collection) {
  EpollItem* kept = kept_.front();
  if (kept && kept->seen_in >= collection.number) kept = nullptr;
  if (!collection.lanes) return kept;
  auto [oldest, lanes] = keep_oldest(kept, collection.lanes, collection.number);
  collection.lanes = lanes;
  return oldest;
}

// Chooses between `kept` and the first in each of these lanes. It also returns those of the lanes
// that are still worth a look.
[[gnu::noinline]] std::pair<EpollItem*, u32> ReadyList::keep_oldest(EpollItem* kept, u32 lanes,
                                                                    u64 collection) {
  for (;;) {
    unsigned chosen = kMostLanes;
    u64 oldest = kept ? kept->queued_at : kNever;
    for (unsigned index : SetBits(lanes)) {
      u64 time = lanes_[index].oldest.load(relaxed);
      if (time == kNever) lanes &= ~(1U << index);
      if (time < oldest) oldest = time, chosen = index;
    }
    if (chosen == kMostLanes) return {kept, lanes};

    Lane& lane = lanes_[chosen];
    Holding locked(lane.lock);
    EpollItem* item = lane.items.front();
    bool is_unseen = item && item->seen_in < collection;
    if (!is_unseen || item == lane.items.back()) lanes &= ~(1U << chosen);
    if (!is_unseen) continue;
    has_kept_.store(true, relaxed);
    lane.remove(*item);
    item->place.store(Place::kKept, relaxed);
    kept_.push_front(item);
    return {item, lanes};
  }
}

// It goes behind all that are waiting, in these lanes too. Returns whether there are any.
bool ReadyList::keep_for_later(EpollItem& item, u64 collection, u32 lanes) {
  item.seen_in = collection;
  if (!lanes && &item == kept_.back()) return false;
  item.queued_at = cpu::timestamp();
  kept_.push_back(kept_.pop_front());
  return true;
}

// `event_count` was read before the item's request, and before its file was polled.
[[gnu::noinline]] void ReadyList::drop_unless_notified(EpollItem& item, u32 event_count,
                                                       u64 collection) {
  Holding locked(lane_of(item).lock);
  bool is_abandoned = item.place.load(relaxed) == Place::kAbandoned;
  if (!is_abandoned && item.event_count.load(relaxed) != event_count)
    return void(keep_for_later(item, collection, 0));
  item.seen_in = collection;
  kept_.remove(&item);
  has_kept_.store(!kept_.empty(), relaxed);
  is_abandoned ? item.retire() : item.place.store(Place::kNone, release);
}

// The caller holds the lock on collecting.
Result<> ReadyList::collect_batch(Collection& collection, UserOut<epoll_event> to, int capacity) {
  for (unsigned polls = 0; polls < kItemsInBatch; polls++) {
    EpollItem* item = next_unseen(collection);
    if (!item) return collection.is_finished = true, Result<>();
    u32 event_count = item->event_count.load(acquire);  // pairs with add()
    EpollItem::Request request = item->current_request();
    if (u32 events = poll_item(*item, request)) {
      TRY((to + collection.count).store({events, request.data}));
      collection.count++;
      bool has_more = true;
      if (request.is_level_triggered()) {
        has_more = keep_for_later(*item, collection.number, collection.lanes);
      } else {
        if (request.events & EPOLLONESHOT) disarm(*item, request.edition);
        drop_unless_notified(*item, event_count, collection.number);
      }
      if (!has_more || collection.count == capacity)
        return collection.is_finished = true, Result<>();
    } else {
      drop_unless_notified(*item, event_count, collection.number);
    }
  }
  return {};
}

// Other collectors may come between the batches, and hide ready items from this one. So it starts
// again if it has nothing to show.
[[gnu::noinline]] Result<> ReadyList::collect_rest(File& own, Collection& collection,
                                                   UserOut<epoll_event> to, int capacity) {
  Result<Ref<File>> held = own.hold();
  while (held && !collection.is_finished) {
    yield_point();
    Holding locked(collecting_);
    if (collection.count == 0 && collection.number != collections_) begin(collection);
    TRY(collect_batch(collection, to, capacity));
  }
  return Error(held.error());
}

[[gnu::flatten]] Result<long> ReadyList::collect(File& own, UserOut<epoll_event> to, int capacity) {
  Collection collection;
  Result<> outcome;
  if (Holding locked(collecting_); true) {
    begin(collection);
    outcome = collect_batch(collection, to, capacity);
  }
  if (outcome && !collection.is_finished) [[unlikely]] {
    Collection rest = collection;  // a copy, so that the first can stay in registers
    outcome = collect_rest(own, rest, to, capacity);
    collection.count = rest.count;
  }
  return outcome || collection.count ? Result<long>(collection.count) : Error(outcome.error());
}

[[gnu::noinline]] bool ReadyList::has_events() {
  Holding locked(collecting_);
  Collection collection;
  begin(collection);
  for (unsigned polls = 0; polls < kItemsInBatch; polls++) {
    EpollItem* item = next_unseen(collection);
    if (!item) return false;
    u32 event_count = item->event_count.load(acquire);  // pairs with add()
    if (poll_item(*item, item->current_request())) return true;
    drop_unless_notified(*item, event_count, collection.number);
  }
  return true;
}
