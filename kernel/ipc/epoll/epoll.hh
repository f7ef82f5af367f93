// epoll. Each item listens to its file, and joins the ready list at every event. A waiter polls the
// items on that list, and leaves there those that are level-triggered and still ready.
//
// The items are divided into shards by descriptor, so calls on different files meet only if their
// descriptors fall in one shard. A call that fails, or would change nothing, takes no lock.
//
// Lock order: the mutex on nesting, a shard, the ready list's lock on collecting, the locks of the
// watched files, their wait queues, the ready list's lanes.
#pragma once

#include "kernel/ipc/epoll/item_tree.hh"
#include "kernel/ipc/epoll/ready_list.hh"
#include "kernel/ipc/wait/blocking.hh"

// It outlives its file, if it has more items than the last close should stop to remove.
class Epoll final : public Refcounted, public SlabAllocated<Epoll> {
 public:
  static Result<Ref<Epoll>> create();
  Epoll() : Refcounted(Mode::kEager) {}
  // Null for any other file.
  static Epoll* of(File& file);

  // Both files may be borrowed. EAGAIN if the target's last close must be exposed first.
  Result<> control(int operation, File& target, int fd, const epoll_event& event);
  // Adds an epoll. The caller holds both files.
  Result<> nest(File& inner, int fd, const epoll_event& event);
  // `own` is this epoll's file.
  Result<long> wait(File& own, UserOut<epoll_event> to, int capacity, Nanoseconds deadline);
  u32 poll(Poller* poller);
  void print_items(TextSink& text);
  // Several files may have been added under one descriptor. Null if there are not so many. It may
  // sleep.
  Ref<File> file_added_as(int fd, u32 skip) {
    Ref<File> found;
    for_each_item([&](ItemCopy& item) {
      if (!found && item.fd == fd && skip-- == 0) found = std::move(item.file);
    });
    return found;
  }
  void close();

 private:
  friend struct EpollItem;
  friend class EpollFile;

  static constexpr unsigned kShards = 16;
  struct alignas(kCacheLine) Shard : SeqGuarded<ItemTree> {};
  Shard& shard_of(unsigned fd) { return shards_[fd % kShards]; }
  static u64 key_for(const File& file, unsigned fd);

  Result<> add(ItemTree& items, const ItemTree::Found& found, File& target, int fd,
               const epoll_event& event);
  void configure(EpollItem& item, const epoll_event& event);
  void remove(ItemTree& items, const ItemTree::Found& found);
  void mark_ready(EpollItem& item);

  // A copy of an item, for a walk that holds no lock.
  struct ItemCopy {
    Ref<File> file;
    int fd = 0;
    epoll_event event{};
  };
  struct Place {
    unsigned shard = 0;
    u64 last_key = 0;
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

  Result<long> sleep_and_collect(File& own, UserOut<epoll_event> to, int capacity,
                                 Nanoseconds deadline);

  // A walk over nested epolls visits each once. See nesting.cc.
  using Walk = u64;
  bool visit(Walk walk) { return std::exchange(last_walk_, walk) != walk; }
  unsigned chain_below(Walk walk, const Epoll& top);
  unsigned chain_above(Walk walk, File& own);
  bool has_few_paths_below(Walk walk);
  static bool has_few_paths(File& target);

  alignas(kCacheLine) std::atomic<File*> file_ = nullptr;  // not counted; cleared at its last close
  WaitQueue waiters_;
  Walk last_walk_ = 0;
  unsigned chain_ = 0;  // what that walk found

  ReadyList ready_;
  std::array<Shard, kShards> shards_;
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

  alignas(kCacheLine) const Ref<Epoll> epoll;  // away from the count, which a waiter writes

 private:
  void closed() override { epoll->close(); }
};

inline Epoll* Epoll::of(File& file) {
  EpollFile* own = file.as<EpollFile>();
  return own ? own->epoll.get() : nullptr;
}
