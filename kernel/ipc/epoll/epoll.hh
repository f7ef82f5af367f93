// epoll. Each item listens to its file, and joins the ready list at every event. A waiter polls the
// items on that list, and leaves there those that are level-triggered and still ready.
//
// Events only add to the end of the list. Taking an item off, or changing the order, needs the lock
// on the items too. So the holder of that one can walk as many as `ready_count_` says, and poll
// their files, without the lock that those files' events take.
//
// Lock order: the mutex on nesting, Epoll::items_, the locks of the watched files, their wait
// queues, Epoll::ready_lock_.
#pragma once

#include "kernel/ipc/epoll/item_table.hh"
#include "kernel/ipc/wait/blocking.hh"

// It outlives its file, if it has more items than the last close should stop to remove.
class Epoll final : public Refcounted, public SlabAllocated<Epoll> {
 public:
  Epoll() : Refcounted(Mode::kEager) {}
  // Null for any other file.
  static Epoll* of(File& file);

  // To add an item, the caller holds both files.
  Result<> control(int operation, File& target, int fd, const epoll_event& event);
  Result<> nest(File& inner, int fd, const epoll_event& event);
  // `own` is this epoll's file.
  Result<long> wait(File& own, UserOut<epoll_event> to, int capacity, Nanoseconds deadline);
  u32 poll(Poller* poller);
  void print_items(TextSink& text);
  void close();

 private:
  friend struct EpollItem;
  friend class EpollFile;

  Result<> add(EpollItemTable& items, File& target, int fd, const epoll_event& event);
  void configure(EpollItem& item, const epoll_event& event);
  void remove(EpollItemTable& items, EpollItem& item);

  // A copy of an item, for a walk that holds no lock.
  struct ItemCopy {
    Ref<File> file;
    int fd = 0;
    epoll_event event{};
  };
  struct Place {
    size_t bucket = 0;
    const EpollItem* last = nullptr;  // a bucket's items are visited in order of address
  };
  // Returns false at the end. The copy has no file if there was nothing at this place.
  bool copy_next(Place& place, ItemCopy& copy);
  // Visits, at least once, each item that is there throughout. It may sleep, and so may `visit`.
  void for_each_item(auto visit) {
    for (Place place;; yield_point()) {
      ItemCopy copy;
      if (!copy_next(place, copy)) return;
      if (copy.file) visit(copy);
    }
  }

  // One call's walk over the ready list.
  struct Collection {
    UserOut<epoll_event> to;
    long capacity, count = 0;
    size_t unseen = SIZE_MAX;  // the items at the front of the list that it has yet to poll
  };
  bool may_have_events() const { return ready_count_.load(relaxed) != 0; }
  void mark_ready(EpollItem& item);
  void dequeue(EpollItem& item);
  void dequeue_unless_notified(EpollItem& item, u32 event_count);
  void rotate_to(EpollItem& first);
  Result<> collect_batch(Collection& collection);
  Result<long> collect_many(File& own, UserOut<epoll_event> to, int capacity);
  Result<long> collect(File& own, UserOut<epoll_event> to, int capacity);
  Result<long> sleep_and_collect(File& own, UserOut<epoll_event> to, int capacity,
                                 Nanoseconds deadline);

  // A walk over nested epolls visits each once. See nesting.cc.
  using Walk = u64;
  bool visit(Walk walk) { return std::exchange(last_walk_, walk) != walk; }
  unsigned chain_below(Walk walk, const Epoll& top);
  unsigned chain_above(Walk walk, File& own);
  bool has_few_paths_below(Walk walk);
  static bool has_few_paths(File& target);

  Guarded<EpollItemTable> items_;
  std::atomic<File*> file_ = nullptr;  // not counted, and cleared at its last close

  SpinLock ready_lock_;
  u32 reorderings_ = 0;  // of the ready list, other than additions; written under both locks
  std::atomic<size_t> ready_count_ = 0;
  List<EpollItem, &EpollItem::ready_link> ready_;
  WaitQueue waiters_;

  Walk last_walk_ = 0;
  unsigned chain_ = 0;  // what that walk found
};

class EpollFile final : public File, public SlabAllocated<EpollFile> {
 public:
  static constexpr FileType kType = {.transfers = 0};

  explicit EpollFile(Ref<Epoll> made) : File(O_RDWR, LastClose::kObserved), epoll(std::move(made)) {
    epoll->file_.store(this, relaxed);
  }
  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[eventpoll]"}; }
  Result<u64> seek(i64, int) override { return 0; }
  u32 poll(Poller* poller) override { return epoll->poll(poller); }
  void print_details(TextSink& text) override {
    if (Result<Ref<File>> held = hold()) epoll->print_items(text);
  }
  Result<long> ioctl(u32 request, u64 argument) override;

  const Ref<Epoll> epoll;

 private:
  void closed() override { epoll->close(); }
};

inline Epoll* Epoll::of(File& file) {
  EpollFile* own = file.as<EpollFile>();
  return own ? own->epoll.get() : nullptr;
}
