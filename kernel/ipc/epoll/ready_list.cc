// An epoll's ready list, and waiting for it.
#include "kernel/ipc/epoll/epoll.hh"
#include "kernel/ipc/wait/timeout.hh"

namespace {
// How many items are polled without a safe point.
constexpr size_t kBatch = 1024;
}  // namespace

[[gnu::flatten]] void EpollItem::on_events(u32 occurred) {
  if (occurred & interest()) owner.mark_ready(*this);
}

void Epoll::mark_ready(EpollItem& item) {
  if (Holding holding(ready_lock_); true) {
    item.event_count.store(item.event_count.load(relaxed) + 1, release);
    if (!std::exchange(item.is_ready, true)) {
      ready_.push_back(&item);
      ready_count_.store(ready_count_.load(relaxed) + 1, release);
    }
  }
  waiters_.wake_one(kInputReady);
}

// The caller holds both locks.
void Epoll::dequeue(EpollItem& item) {
  ready_.remove(&item);
  item.is_ready = false;
  reorderings_++;
  ready_count_.store(ready_count_.load(relaxed) - 1, relaxed);
}

// `event_count` was read before the file was polled.
void Epoll::dequeue_unless_notified(EpollItem& item, u32 event_count) {
  if (Holding holding(ready_lock_); item.event_count.load(relaxed) == event_count) dequeue(item);
}

// Those that a waiter has not come to are first next time.
[[gnu::noinline]] void Epoll::rotate_to(EpollItem& first) {
  Holding holding(ready_lock_);
  reorderings_++;
  while (ready_.front() != &first) ready_.push_back(ready_.pop_front());
}

// The caller holds the lock on the items.
Result<> Epoll::collect_batch(Collection& collection) {
  auto& [to, capacity, count, unseen] = collection;
  unseen = std::min(unseen, ready_count_.load(acquire));  // pairs with mark_ready()
  const size_t left_over = unseen - std::min(unseen, kBatch);
  for (EpollItem* next = ready_.front(); unseen; unseen--) {
    if (count == capacity || unseen == left_over) return rotate_to(*next), Result<>();
    EpollItem& item = *std::exchange(next, ready_.after(next));
    u32 event_count = item.event_count.load(acquire);  // pairs with mark_ready()
    u32 wanted = item.events.load(relaxed),
        events = item.file.poll(nullptr) & wanted & ~kEpollModes;
    if (events) {
      TRY((to + count).store({events, item.data}));
      count++;
      if (!(wanted & (EPOLLET | EPOLLONESHOT))) continue;
      if (wanted & EPOLLONESHOT) item.events.store(wanted & kEpollModes, relaxed);
    }
    dequeue_unless_notified(item, event_count);
  }
  return {};
}

// If another call reorders the list between batches, this one can no longer tell which items it has
// reported. It then returns those that it has.
[[gnu::noinline]] Result<long> Epoll::collect_many(File& own, UserOut<epoll_event> to,
                                                   int capacity) {
  Ref<File> held = TRY(own.hold());
  Collection collection = {to, capacity};
  for (u32 reorderings = 0; collection.unseen && collection.count < capacity; yield_point()) {
    auto items = items_.lock();
    if (reorderings != reorderings_) {
      if (collection.count) break;
      collection.unseen = SIZE_MAX;
    }
    if (!collect_batch(collection))
      return collection.count ? Result<long>(collection.count) : Error(EFAULT);
    reorderings = reorderings_;
  }
  return collection.count;
}

[[gnu::flatten]] Result<long> Epoll::collect(File& own, UserOut<epoll_event> to, int capacity) {
  Collection collection = {to, capacity, 0, ready_count_.load(relaxed)};
  if (collection.unseen > kBatch) [[unlikely]]
    return collect_many(own, to, capacity);
  auto items = items_.lock();
  return collect_batch(collection) || collection.count ? Result<long>(collection.count)
                                                       : Error(EFAULT);
}

[[gnu::noinline]] Result<long> Epoll::sleep_and_collect(File& own, UserOut<epoll_event> to,
                                                        int capacity, Nanoseconds deadline) {
  Ref<File> held = TRY(own.hold());
  for (;;) {
    Result<> waited = waiters_.wait([&] { return may_have_events(); }, deadline);
    if (!waited) return waited.error() == ETIMEDOUT ? Result<long>(0) : Error(EINTR);
    Result<long> count = collect(own, to, capacity);
    // An event wakes only one waiter, which passes it on if there may be more to have.
    if (may_have_events()) waiters_.wake_one(0);
    if (!count || *count) return count;
  }
}

Result<long> Epoll::wait(File& own, UserOut<epoll_event> to, int capacity, Nanoseconds deadline) {
  long count = may_have_events() ? TRY(collect(own, to, capacity)) : 0;
  return count || deadline == kAtOnce ? count : sleep_and_collect(own, to, capacity, deadline);
}

// A poll has no safe point. After a batch of items that are no longer ready, it answers that one of
// the rest may be.
u32 Epoll::poll(Poller* poller) {
  if (poller) poller->watch(waiters_);
  if (!may_have_events()) return 0;
  auto items = items_.lock();
  const size_t ready = ready_count_.load(acquire);  // pairs with mark_ready()
  EpollItem* next = ready_.front();
  for (size_t polled = 0; polled < ready; polled++) {
    EpollItem& item = *std::exchange(next, ready_.after(next));
    u32 event_count = item.event_count.load(acquire);  // likewise
    if (polled == kBatch || item.file.poll(nullptr) & item.interest()) return kInputReady;
    dequeue_unless_notified(item, event_count);
  }
  return 0;
}
