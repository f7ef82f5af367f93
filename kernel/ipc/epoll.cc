// epoll. Each item listens to its file, and joins the ready list at every event. A waiter polls the
// items on that list, and leaves there those that are level-triggered and still ready. Only the
// holder of Epoll::lock_ takes an item off, so it can walk the list while others add to the end.
//
// Lock order: Epoll::lock_, the locks of the watched files, their wait queues, Epoll::ready_lock_.
#include <linux/eventpoll.h>

#include "kernel/ipc/blocking.hh"
#include "kernel/ipc/poll.hh"
#include "kernel/ipc/subscription.hh"
#include "kernel/ipc/timeout.hh"
#include "kernel/proc/syscall.hh"

namespace {

constexpr u32 kModes = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;

class Epoll;

struct Item final : Subscription, SlabAllocated<Item> {
  Item(Epoll& owner, File& file, int fd) : Subscription(file), owner(owner), fd(fd) {}
  ~Item() override = default;
  u32 interest() const { return events.load(relaxed) & ~kModes; }
  void happened(u32 happenings) override;
  void file_closed(File&) override;

  Epoll& owner;
  const int fd;
  std::atomic<u32> events = 0;
  u64 data = 0;
  std::atomic<u32> stirs = 0;  // how often something has happened
  bool removed = false, is_ready = false;
  Item* next_in_bucket = nullptr;
  ListLink<Item> ready_link, nesting_link;
};

class Epoll final : public File, public SlabAllocated<Epoll> {
 public:
  static constexpr Kind kKind = Kind::kEpoll;

  Epoll() : File(O_RDWR, LastClose::kObserved) {}
  Kind kind() const override { return kKind; }
  Identity identity() const override { return {"anon_inode:[eventpoll]"}; }
  Result<u64> seek(i64, int) override { return 0; }
  u32 poll(Poller* poller) override;

  Result<> control(int operation, File& file, int fd, const epoll_event& event);
  Result<long> wait(UserOut<epoll_event> to, int capacity, Nanoseconds deadline);

  void mark_ready(Item& item) {
    enqueue(item);
    waiters_.wake_one(kInputReady);
  }
  void forget(Item& item) {
    Holding holding(lock_);
    if (!item.removed) remove(item);
  }

  u8 nesting_levels = 0;  // Nesting's own

 private:
  void closed() override;
  bool may_have_events() const { return ready_count_.load(acquire) != 0; }
  void enqueue(Item& item);
  void dequeue(Item& item);
  void dequeue_unless_stirred(Item& item, u32 stirs);
  void rotate_to(Item& first);
  Result<long> sleep_and_harvest(UserOut<epoll_event> to, int capacity, Nanoseconds deadline);
  Result<long> harvest(UserOut<epoll_event> to, int capacity);

  Item*& link_to(const File& file, int fd) const;
  Result<> make_room();
  Result<> add(File& file, int fd, const epoll_event& event);
  void configure(Item& item, const epoll_event& event);
  void remove(Item& item);

  SpinLock lock_;
  size_t item_count_ = 0;
  HeapArray<Item*> buckets_;

  SpinLock ready_lock_;
  std::atomic<size_t> ready_count_ = 0;
  List<Item, &Item::ready_link> ready_;
  WaitQueue waiters_;
};

// The items whose files are themselves epolls. They form no loop, and no chain long enough to use
// up a stack.
class Nesting {
 public:
  [[gnu::noinline]] Result<> add(Item& item) {
    Holding holding(lock_);
    Epoll& inner = inner_of(item);
    unsigned below = longest_chain(inner, outer_of, inner_of);
    bool loops = item.owner.nesting_levels != 0;
    clear_levels(inner);
    unsigned above = longest_chain(item.owner, inner_of, outer_of);
    clear_levels(item.owner);
    if (loops || above + below > kLongestChain) return Error(ELOOP);
    items_.push_back(&item);
    return {};
  }
  [[gnu::noinline]] void remove(Item& item) {
    Holding holding(lock_);
    items_.remove(&item);
  }

 private:
  static constexpr unsigned kLongestChain = 5;  // as on Linux
  static Epoll& outer_of(Item& item) { return item.owner; }
  static Epoll& inner_of(Item& item) { return static_cast<Epoll&>(item.file); }

  // Counts epolls, and leaves bit n set in each that is n steps from the start.
  unsigned longest_chain(Epoll& start, Epoll& (*from)(Item&), Epoll& (*to)(Item&)) {
    start.nesting_levels = 1;
    for (unsigned level = 0;; level++) {
      bool goes_on = false;
      for (Item& item : items_) {
        if (from(item).nesting_levels >> level & 1)
          to(item).nesting_levels |= 2 << level, goes_on = true;
      }
      if (!goes_on) return level + 1;
    }
  }
  void clear_levels(Epoll& start) {
    start.nesting_levels = 0;
    for (Item& item : items_) outer_of(item).nesting_levels = inner_of(item).nesting_levels = 0;
  }

  SpinLock lock_;
  List<Item, &Item::nesting_link> items_;
};
constinit Nesting nesting;

[[gnu::flatten]] void Item::happened(u32 happenings) {
  if (happenings & interest()) owner.mark_ready(*this);
}

void Item::file_closed(File&) { owner.forget(*this); }

// The set of items.

Item*& Epoll::link_to(const File& file, int fd) const {
  Item** link = &buckets_[fd & (buckets_.size() - 1)];
  while (*link && !((*link)->fd == fd && &(*link)->file == &file)) link = &(*link)->next_in_bucket;
  return *link;
}

[[gnu::noinline]] Result<> Epoll::make_room() {
  constexpr size_t kFirstSize = 16;
  auto larger = HeapArray<Item*>::create(std::max(kFirstSize, 2 * buckets_.size()));
  if (!larger) return buckets_.size() ? Result<>() : Error(ENOMEM);  // longer chains will do
  std::ranges::fill(*larger, nullptr);
  std::swap(buckets_, *larger);
  for (Item* chain : *larger) {
    while (Item* item = chain) {
      chain = std::exchange(item->next_in_bucket, nullptr);
      link_to(item->file, item->fd) = item;
    }
  }
  return {};
}

void Epoll::configure(Item& item, const epoll_event& event) {
  item.data = event.data;
  item.events.store(event.events | kAlwaysReported);
  if (item.subscribe(item.interest())) mark_ready(item);
}

Result<> Epoll::add(File& file, int fd, const epoll_event& event) {
  Item* item = TRY(or_no_memory(new Item(*this, file, fd)));
  if (Result<> nested = file.as<Epoll>() ? nesting.add(*item) : Result<>(); !nested) {
    delete item;
    return nested;
  }
  link_to(file, fd) = item;
  item_count_++;
  file.add_watcher(*item);
  configure(*item, event);
  if (item->is_listening()) return {};
  remove(*item);
  return Error(EPERM);
}

void Epoll::remove(Item& item) {
  item.removed = true;
  item.cancel();
  item.file.remove_watcher(item);
  if (item.file.as<Epoll>()) nesting.remove(item);
  link_to(item.file, item.fd) = item.next_in_bucket;
  item_count_--;
  if (Holding holding(ready_lock_); item.is_ready) dequeue(item);
  item.retire();
}

Result<> Epoll::control(int operation, File& file, int fd, const epoll_event& event) {
  Holding holding(lock_);
  if (item_count_ >= buckets_.size()) TRY(make_room());
  Item* item = link_to(file, fd);
  if (operation == EPOLL_CTL_ADD) return item ? Error(EEXIST) : add(file, fd, event);
  if (operation != EPOLL_CTL_DEL && operation != EPOLL_CTL_MOD) return Error(EINVAL);
  if (!item) return Error(ENOENT);
  if (operation == EPOLL_CTL_DEL) {
    remove(*item);
  } else if (item->events & EPOLLEXCLUSIVE) {
    return Error(EINVAL);
  } else {
    configure(*item, event);
  }
  return {};
}

void Epoll::closed() {
  Holding holding(lock_);
  for (Item*& first : buckets_) {
    while (first) remove(*first);
  }
}

// The ready list.

void Epoll::enqueue(Item& item) {
  Holding holding(ready_lock_);
  item.stirs.store(item.stirs.load(relaxed) + 1, release);
  if (std::exchange(item.is_ready, true)) return;
  ready_.push_back(&item);
  ready_count_.store(ready_count_.load(relaxed) + 1, release);
}

// The caller holds both locks.
void Epoll::dequeue(Item& item) {
  ready_.remove(&item);
  item.is_ready = false;
  ready_count_.store(ready_count_.load(relaxed) - 1, relaxed);
}

// `stirs` was read before the file was polled.
void Epoll::dequeue_unless_stirred(Item& item, u32 stirs) {
  if (Holding holding(ready_lock_); item.stirs.load(relaxed) == stirs) dequeue(item);
}

// Those that a waiter had no room for come first next time.
[[gnu::noinline]] void Epoll::rotate_to(Item& first) {
  Holding holding(ready_lock_);
  while (ready_.front() != &first) ready_.push_back(ready_.pop_front());
}

[[gnu::flatten]] Result<long> Epoll::harvest(UserOut<epoll_event> to, int capacity) {
  Holding holding(lock_);
  long count = 0;
  size_t left = ready_count_.load(acquire);
  for (Item* next = ready_.front(); left; left--) {
    if (count == capacity) {
      rotate_to(*next);
      break;
    }
    Item& item = *std::exchange(next, ready_.after(next));
    u32 stirs = item.stirs.load(acquire), wanted = item.events.load(relaxed);
    u32 events = item.file.poll(nullptr) & wanted & ~kModes;
    if (events) {
      if (!(to + count).store({events, item.data}))
        return count ? Result<long>(count) : Error(EFAULT);
      count++;
      if (!(wanted & (EPOLLET | EPOLLONESHOT))) continue;
      if (wanted & EPOLLONESHOT) item.events.store(wanted & kModes, relaxed);
    }
    dequeue_unless_stirred(item, stirs);
  }
  return count;
}

[[gnu::noinline]] Result<long> Epoll::sleep_and_harvest(UserOut<epoll_event> to, int capacity,
                                                        Nanoseconds deadline) {
  Ref<File> held = TRY(hold());
  for (;;) {
    Result<> waited = waiters_.wait([&] { return may_have_events(); }, deadline);
    if (!waited) return waited.error() == ETIMEDOUT ? Result<long>(0) : Error(EINTR);
    Result<long> count = harvest(to, capacity);
    // An event wakes only one waiter, which passes it on if there may be more to have.
    if (may_have_events()) waiters_.wake_one(0);
    if (!count || *count) return count;
  }
}

Result<long> Epoll::wait(UserOut<epoll_event> to, int capacity, Nanoseconds deadline) {
  long count = may_have_events() ? TRY(harvest(to, capacity)) : 0;
  return count || deadline == kAtOnce ? count : sleep_and_harvest(to, capacity, deadline);
}

u32 Epoll::poll(Poller* poller) {
  if (poller) poller->watch(waiters_);
  if (!may_have_events()) return 0;
  Holding holding(lock_);
  size_t left = ready_count_.load(acquire);
  for (Item* next = ready_.front(); left; left--) {
    Item& item = *std::exchange(next, ready_.after(next));
    u32 stirs = item.stirs.load(acquire);
    if (item.file.poll(nullptr) & item.interest()) return kInputReady;
    dequeue_unless_stirred(item, stirs);
  }
  return 0;
}

Result<long> wait_for_events(Task& task, int fd, UserOut<epoll_event> to, int capacity,
                             Nanoseconds deadline) {
  if (capacity <= 0 || capacity > INT32_MAX / int{sizeof(epoll_event)}) return Error(EINVAL);
  if (!is_user_range(to.address(), capacity * sizeof(epoll_event))) return Error(EFAULT);
  Epoll* epoll = TRY(task.fds().get(fd))->as<Epoll>();
  if (!epoll) return Error(EINVAL);
  return epoll->wait(to, capacity, deadline);
}

}  // namespace

REPEATABLE_SYSCALL(epoll_create1, int flags) {
  if (flags & ~EPOLL_CLOEXEC) return Error(EINVAL);
  return task.fds().add(TRY(make_ref<Epoll>()), flags);
}

REPEATABLE_SYSCALL(epoll_create, int size) {
  return size > 0 ? sys_epoll_create1(task, 0) : Error(EINVAL);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(epoll_ctl, int epoll_fd, int operation, int fd,
                                    UserIn<epoll_event> address) {
  constexpr u32 kWithExclusive = EPOLLIN | EPOLLOUT | kAlwaysReported | (kModes & ~EPOLLONESHOT);
  epoll_event event = operation == EPOLL_CTL_DEL ? epoll_event{} : TRY(address.load());
  File* holder = TRY(task.fds().get(epoll_fd)).get();
  File* file = TRY(task.fds().get(fd)).get();
  File::Kind kind = file->kind();
  if (kind == File::Kind::kRegular || kind == File::Kind::kDirectory) return Error(EPERM);
  Epoll* epoll = holder->as<Epoll>();
  if (!epoll || epoll == file) return Error(EINVAL);
  if (event.events & EPOLLEXCLUSIVE) {
    if (operation != EPOLL_CTL_ADD || file->as<Epoll>() || event.events & ~kWithExclusive) {
      return Error(EINVAL);
    }
  }
  // Neither file may close until a new item is in place, and hears of it.
  Ref<File> held_epoll, held_file;
  if (operation == EPOLL_CTL_ADD) {
    held_epoll = TRY(epoll->hold());
    held_file = TRY(file->hold());
    file->expose_last_close();
  }
  return zero_or_error(epoll->control(operation, *file, fd, event));
}

[[gnu::flatten]] SYSCALL(epoll_wait, int fd, UserOut<epoll_event> to, int capacity, int timeout) {
  return wait_for_events(task, fd, to, capacity, deadline_from_milliseconds(timeout));
}

[[gnu::flatten]] SYSCALL(epoll_pwait, int fd, UserOut<epoll_event> to, int capacity, int timeout,
                         UserIn<SignalSet> mask, size_t mask_size) {
  TRY(use_mask_if_given(task, mask, mask_size));
  return sys_epoll_wait(task, fd, to, capacity, timeout);
}

SYSCALL(epoll_pwait2, int fd, UserOut<epoll_event> to, int capacity, UserIn<timespec> timeout,
        UserIn<SignalSet> mask, size_t mask_size) {
  Nanoseconds deadline = TRY(deadline_from(timeout));
  TRY(use_mask_if_given(task, mask, mask_size));
  return wait_for_events(task, fd, to, capacity, deadline);
}
