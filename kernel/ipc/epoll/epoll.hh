// epoll. Each item listens to its file, and joins the ready list at every event. A waiter polls the
// items on that list, and leaves there those that are level-triggered and still ready. Only the
// holder of Epoll::lock_ takes an item off, so it can walk the list while others add to the end.
//
// Lock order: the lock on nesting, Epoll::lock_, the locks of the watched files, their wait queues,
// Epoll::ready_lock_.
#pragma once

#include <linux/eventpoll.h>

#include "kernel/ipc/poll/file_listener.hh"
#include "kernel/ipc/wait/blocking.hh"

inline constexpr u32 kEpollModes = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;

class Epoll;

struct EpollItem final : FileListener, SlabAllocated<EpollItem> {
  EpollItem(Epoll& owner, File& file, int fd) : FileListener(file), owner(owner), fd(fd) {}
  ~EpollItem() override = default;
  u32 interest() const { return events.load(relaxed) & ~kEpollModes; }
  void on_events(u32 occurred) override;
  void file_closed(File&) override;
  File* watching_file() override;

  Epoll& owner;
  const int fd;
  std::atomic<u32> events = 0;
  u64 data = 0;
  std::atomic<u32> event_count = 0;  // how often something has on_events
  bool removed = false, is_ready = false;
  EpollItem* next_in_bucket = nullptr;
  ListLink<EpollItem> ready_link;
};

class Epoll final : public File, public SlabAllocated<Epoll> {
 public:
  static constexpr FileType kType = {.transfers = 0};

  Epoll() : File(O_RDWR, LastClose::kObserved) {}
  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[eventpoll]"}; }
  Result<u64> seek(i64, int) override { return 0; }
  u32 poll(Poller* poller) override;
  void print_details(TextSink& text) override;
  Result<long> ioctl(u32 request, u64 argument) override;

  Result<> control(int operation, File& file, int fd, const epoll_event& event);
  Result<> nest(Epoll& inner, int fd, const epoll_event& event);
  Result<long> wait(UserOut<epoll_event> to, int capacity, Nanoseconds deadline);

  void mark_ready(EpollItem& item) {
    enqueue(item);
    waiters_.wake_one(kInputReady);
  }
  void forget(EpollItem& item) {
    Holding holding(lock_);
    if (!item.removed) remove(item);
  }

 private:
  void closed() override;
  bool may_have_events() const { return ready_count_.load(acquire) != 0; }
  void enqueue(EpollItem& item);
  void dequeue(EpollItem& item);
  void dequeue_unless_notified(EpollItem& item, u32 event_count);
  void rotate_to(EpollItem& first);
  Result<long> sleep_and_harvest(UserOut<epoll_event> to, int capacity, Nanoseconds deadline);
  Result<long> harvest(UserOut<epoll_event> to, int capacity);

  void for_each_item(auto act) {
    Holding holding(lock_);
    for (EpollItem* item : buckets_) {
      for (; item; item = item->next_in_bucket) act(*item);
    }
  }
  EpollItem*& link_to(const File& file, int fd) const;
  Result<> make_room();
  Result<> add(File& file, int fd, const epoll_event& event);
  void configure(EpollItem& item, const epoll_event& event);
  void remove(EpollItem& item);

  // A walk over nested epolls visits each once. See epoll_nesting.cc.
  using Walk = u64;
  bool visit(Walk walk) { return std::exchange(last_walk_, walk) != walk; }
  unsigned chain_below(Walk walk, const Epoll& top);
  unsigned chain_above(Walk walk);
  bool has_few_paths_below(Walk walk);
  static bool has_few_paths_from(File& file);

  SpinLock lock_;
  size_t item_count_ = 0;
  HeapArray<EpollItem*> buckets_;

  SpinLock ready_lock_;
  std::atomic<size_t> ready_count_ = 0;
  List<EpollItem, &EpollItem::ready_link> ready_;
  WaitQueue waiters_;

  Walk last_walk_ = 0;
  unsigned chain_ = 0;  // what that walk found
};
