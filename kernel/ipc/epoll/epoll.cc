#include "kernel/ipc/epoll/epoll.hh"

#include <asm/ioctl.h>
#include <linux/fs.h>

#include "kernel/ipc/poll/poll.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

[[gnu::flatten]] void EpollItem::on_events(u32 occurred) {
  if (occurred & interest()) owner.mark_ready(*this);
}

void EpollItem::file_closed(File&) { owner.forget(*this); }

File* EpollItem::watching_file() { return &owner; }

// The set of items.

EpollItem*& Epoll::link_to(const File& file, int fd) const {
  EpollItem** link =
      &buckets_[(fd + hash_word(reinterpret_cast<u64>(&file), 32)) & (buckets_.size() - 1)];
  while (*link && !((*link)->fd == fd && &(*link)->file == &file)) link = &(*link)->next_in_bucket;
  return *link;
}

[[gnu::noinline]] Result<> Epoll::make_room() {
  constexpr size_t kFirstSize = 16;
  auto larger = HeapArray<EpollItem*>::create(std::max(kFirstSize, 2 * buckets_.size()));
  if (!larger) return buckets_.size() ? Result<>() : Error(ENOMEM);  // longer chains will do
  std::ranges::fill(*larger, nullptr);
  std::swap(buckets_, *larger);
  for (EpollItem* chain : *larger) {
    while (EpollItem* item = chain) {
      chain = std::exchange(item->next_in_bucket, nullptr);
      link_to(item->file, item->fd) = item;
    }
  }
  return {};
}

void Epoll::configure(EpollItem& item, const epoll_event& event) {
  item.data = event.data;
  item.events.store(event.events | kAlwaysReported);
  if (item.listen(item.interest())) mark_ready(item);
}

Result<> Epoll::add(File& file, int fd, const epoll_event& event) {
  EpollItem* item = TRY(or_no_memory(new EpollItem(*this, file, fd)));
  link_to(file, fd) = item;
  item_count_++;
  file.add_watcher(*item);
  // The item is in place first, so of two that are added at once one counts the other's paths.
  bool fits = (!is_watched() && !file.as<Epoll>()) || has_few_paths_from(file);
  if (fits) configure(*item, event);
  if (item->is_listening()) return {};
  remove(*item);
  return Error(fits ? EPERM : EINVAL);
}

void Epoll::remove(EpollItem& item) {
  item.removed = true;
  item.cancel();
  item.file.remove_watcher(item);
  link_to(item.file, item.fd) = item.next_in_bucket;
  item_count_--;
  if (Holding holding(ready_lock_); item.is_ready) dequeue(item);
  item.retire();
}

Result<> Epoll::control(int operation, File& file, int fd, const epoll_event& event) {
  Holding holding(lock_);
  if (item_count_ >= buckets_.size()) TRY(make_room());
  EpollItem* item = link_to(file, fd);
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
  for (EpollItem*& first : buckets_) {
    while (first) remove(*first);
  }
}

// The ready list.

void Epoll::enqueue(EpollItem& item) {
  Holding holding(ready_lock_);
  item.event_count.store(item.event_count.load(relaxed) + 1, release);
  if (std::exchange(item.is_ready, true)) return;
  ready_.push_back(&item);
  ready_count_.store(ready_count_.load(relaxed) + 1, release);
}

// The caller holds both locks.
void Epoll::dequeue(EpollItem& item) {
  ready_.remove(&item);
  item.is_ready = false;
  ready_count_.store(ready_count_.load(relaxed) - 1, relaxed);
}

// `event_count` was read before the file was polled.
void Epoll::dequeue_unless_notified(EpollItem& item, u32 event_count) {
  if (Holding holding(ready_lock_); item.event_count.load(relaxed) == event_count) dequeue(item);
}

// Those that a waiter had no room for come first next time.
[[gnu::noinline]] void Epoll::rotate_to(EpollItem& first) {
  Holding holding(ready_lock_);
  while (ready_.front() != &first) ready_.push_back(ready_.pop_front());
}

[[gnu::flatten]] Result<long> Epoll::harvest(UserOut<epoll_event> to, int capacity) {
  Holding holding(lock_);
  long count = 0;
  size_t left = ready_count_.load(acquire);
  for (EpollItem* next = ready_.front(); left; left--) {
    if (count == capacity) {
      rotate_to(*next);
      break;
    }
    EpollItem& item = *std::exchange(next, ready_.after(next));
    u32 event_count = item.event_count.load(acquire), wanted = item.events.load(relaxed);
    u32 events = item.file.poll(nullptr) & wanted & ~kEpollModes;
    if (events) {
      if (!(to + count).store({events, item.data}))
        return count ? Result<long>(count) : Error(EFAULT);
      count++;
      if (!(wanted & (EPOLLET | EPOLLONESHOT))) continue;
      if (wanted & EPOLLONESHOT) item.events.store(wanted & kEpollModes, relaxed);
    }
    dequeue_unless_notified(item, event_count);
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
  for (EpollItem* next = ready_.front(); left; left--) {
    EpollItem& item = *std::exchange(next, ready_.after(next));
    u32 event_count = item.event_count.load(acquire);
    if (item.file.poll(nullptr) & item.interest()) return kInputReady;
    dequeue_unless_notified(item, event_count);
  }
  return 0;
}

void Epoll::print_details(TextSink& text) {
  for_each_item([&](EpollItem& item) {
    Status status;
    item.file.describe(status, STATX_INO);
    text.print("tfd: %8d events: %8x data: %16lx  pos:%lu ino:%lx sdev:%lx\n", item.fd,
               item.events.load(relaxed), item.data, *item.file.seek(0, SEEK_CUR), status.st_ino,
               status.st_dev);
  });
}

Result<long> Epoll::ioctl(u32 request, u64) {
  constexpr u32 kEpollRequests = 0x8a;
  if (_IOC_TYPE(request) == kEpollRequests) return UNIMPLEMENTED(EINVAL, "ioctl", "busy polling");
  return Error(EINVAL);
}

namespace {

// That a file is always ready comes before whatever else is wrong.
[[gnu::cold, gnu::noinline]] Error refuse(File& file, int error) {
  struct Probe final : Poller {
    void watch(WaitQueue&) override { has_queue = true; }
    bool has_queue = false;
  } probe;
  file.poll(&probe);
  return Error(probe.has_queue ? error : EPERM);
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
  constexpr u32 kWithExclusive =
      EPOLLIN | EPOLLOUT | kAlwaysReported | (kEpollModes & ~EPOLLONESHOT);
  epoll_event event = operation == EPOLL_CTL_DEL ? epoll_event{} : TRY(address.load());
  File* holder = TRY(task.fds().get(epoll_fd)).get();
  File* file = TRY(task.fds().get(fd)).get();
  if (u32 format = file->file_type().format; format == S_IFREG || format == S_IFDIR)
    return Error(EPERM);
  Epoll* epoll = holder->as<Epoll>();
  if (!epoll || epoll == file) return refuse(*file, EINVAL);
  if (event.events & EPOLLEXCLUSIVE) {
    if (operation != EPOLL_CTL_ADD || file->as<Epoll>() || event.events & ~kWithExclusive) {
      return refuse(*file, EINVAL);
    }
  }
  // Neither file may close until a new item is in place, and hears of it.
  Ref<File> held_epoll, held_file;
  if (operation == EPOLL_CTL_ADD) {
    held_epoll = TRY(epoll->hold());
    held_file = TRY(file->hold());
    file->expose_last_close();
    if (Epoll* inner = file->as<Epoll>()) return zero_or_error(epoll->nest(*inner, fd, event));
  }
  Result<> outcome = epoll->control(operation, *file, fd, event);
  return outcome ? Result<long>(0) : refuse(*file, outcome.error());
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
