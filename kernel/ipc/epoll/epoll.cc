// An epoll's set of items, and waiting for them.
#include "kernel/ipc/epoll/epoll.hh"

#include <linux/fs.h>

#include "fs/fd/fd_table.hh"
#include "kernel/ipc/poll/poll.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/lib/format.hh"
#include "kernel/sched/steps.hh"

namespace {

constexpr int kMustChange = -1;

// What a call returns, if it has nothing to change. A level-triggered item is on the ready list
// whenever its file is ready, so the same request again needs no poll.
int error_unless_change(int operation, EpollItem* item, const epoll_event& event) {
  if (operation == EPOLL_CTL_ADD) return item ? EEXIST : kMustChange;
  if (operation != EPOLL_CTL_DEL && operation != EPOLL_CTL_MOD) return EINVAL;
  if (!item) return ENOENT;
  if (operation == EPOLL_CTL_DEL) return kMustChange;
  EpollItem::Request request = item->current_request();
  if (request.events & EPOLLEXCLUSIVE) return EINVAL;
  bool is_same = request.events == (event.events | kAlwaysReported) && request.data == event.data;
  return is_same && request.is_level_triggered() ? 0 : kMustChange;
}

struct Look {
  ItemTree::Found found;
  int error;
};
Look look(const ItemTree& items, u64 key, int operation, const epoll_event& event) {
  ItemTree::Found found = items.find(key);
  return {found, error_unless_change(operation, found.item, event)};
}
[[gnu::cold, gnu::noinline]] Look look_again(const ItemTree& items, u64 key, int operation,
                                             epoll_event event) {
  return look(items, key, operation, event);
}

}  // namespace

[[gnu::flatten]] void EpollItem::on_events(u32 occurred) {
  if (occurred & current_request().interest()) owner.mark_ready(*this);
}

[[gnu::flatten]] void EpollItem::file_closed(File&) {
  auto items = owner.shard_of(fd).lock();
  if (!is_removed.load(relaxed)) owner.remove(*items, items->find(key));
}

File* EpollItem::watching_file() { return owner.file_.load(relaxed); }

Result<Ref<Epoll>> Epoll::create() {
  Ref<Epoll> epoll = TRY(make_ref<Epoll>());
  TRY(epoll->ready_.initialize());
  return epoll;
}

// It is unique in its shard, and not zero.
u64 Epoll::key_for(const File& file, unsigned fd) {
  return reinterpret_cast<u64>(&file) * (FdTable::kMaxDescriptors / kShards / kCacheLine) +
         fd / kShards;
}

void Epoll::mark_ready(EpollItem& item) {
  ready_.add(item);
  waiters_.wake_one(kInputReady);
}

// Taking the request's lock is a fence, so an event either sees the request or is seen by the poll.
void Epoll::configure(EpollItem& item, const epoll_event& event) {
  const u32 events = event.events | kAlwaysReported;
  if (auto request = item.request.lock(); true)
    *request = {events, request->edition + 1, event.data};
  if (item.listen(events & ~kEpollModes)) mark_ready(item);
}

// If either file is closed from now on, its last close waits for the shard's lock.
Result<> Epoll::add(ItemTree& items, const ItemTree::Found& found, File& target, int fd,
                    const epoll_event& event) {
  File* own = file_.load(relaxed);
  if (!own) return Error(EBADF);
  if (!target.is_last_close_exposed()) return Error(EAGAIN);
  EpollItem* item = TRY(or_no_memory(new EpollItem(*this, target, fd, key_for(target, fd))));
  if (!target.add_watcher(*item)) return delete item, Error(EBADF);
  items.insert(found, *item);
  // The item is in place first, so of two that are added at once one counts the other's paths.
  bool fits = !own->is_watched() || of(target) || has_few_paths(target);
  if (fits) configure(*item, event);
  if (item->is_listening()) [[likely]]
    return {};
  remove(items, items.find(item->key));
  return Error(fits ? EPERM : EINVAL);
}

void Epoll::remove(ItemTree& items, const ItemTree::Found& found) {
  EpollItem& item = *found.item;
  item.cancel();
  item.file.remove_watcher(item);
  items.erase(found);
  ready_.remove(item);
}

Result<> Epoll::control(int operation, File& target, int fd, const epoll_event& event) {
  Shard& shard = shard_of(fd);
  const u64 key = key_for(target, fd);
  Look seen = shard.read([&](const ItemTree& items) { return look(items, key, operation, event); });
  if (seen.error != kMustChange) return Error(seen.error);
  auto items = shard.lock();
  if (!items->still_holds(seen.found)) [[unlikely]] {
    seen = look_again(*items, key, operation, event);
    if (seen.error != kMustChange) return Error(seen.error);
  }
  if (operation == EPOLL_CTL_ADD) return add(*items, seen.found, target, fd, event);
  operation == EPOLL_CTL_DEL ? remove(*items, seen.found) : configure(*seen.found.item, event);
  return {};
}

// The items that a collector has kept are freed by the next.
void Epoll::close() {
  constexpr unsigned kRemovalsInOneStep = 1024;
  file_.store(nullptr, relaxed);
  run_in_steps([self = Ref(*this), shard = 0U]() mutable {
    for (unsigned removals = 0; shard < kShards; shard++) {
      auto items = self->shards_[shard].lock();
      for (; items->any().item; self->remove(*items, items->any())) {
        if (removals++ == kRemovalsInOneStep) return true;
      }
    }
    return self->ready_.has_events();
  });
}

[[gnu::noinline]] Result<long> Epoll::sleep_and_collect(File& own, UserOut<epoll_event> to,
                                                        int capacity, Nanoseconds deadline) {
  Ref<File> held = TRY(own.hold());
  for (;;) {
    Result<> waited = waiters_.wait([&] { return ready_.may_have_events(); }, deadline);
    if (!waited) return waited.error() == ETIMEDOUT ? Result<long>(0) : Error(EINTR);
    Result<long> count = ready_.collect(own, to, capacity);
    // An event wakes only one waiter, which passes it on if there may be more to have.
    if (ready_.may_have_events()) waiters_.wake_one(0);
    if (!count || *count) return count;
  }
}

Result<long> Epoll::wait(File& own, UserOut<epoll_event> to, int capacity, Nanoseconds deadline) {
  long count = ready_.may_have_events() ? TRY(ready_.collect(own, to, capacity)) : 0;
  return count || deadline == kAtOnce ? count : sleep_and_collect(own, to, capacity, deadline);
}

u32 Epoll::poll(Poller* poller) {
  if (poller) poller->watch(waiters_);
  return ready_.may_have_events() && ready_.has_events() ? kInputReady : 0;
}

bool Epoll::copy_next(Place& place, ItemCopy& copy) {
  if (place.shard == kShards) return false;
  auto items = shards_[place.shard].lock();
  EpollItem* next = items->after(place.last_key);
  place = {place.shard + !next, next ? next->key : 0};
  if (!next) return true;
  EpollItem::Request request = next->current_request();
  copy = {next->file.hold().take(), next->fd, {request.events, request.data}};
  return true;
}

void Epoll::print_items(TextSink& text) {
  for_each_item([&](ItemCopy& item) {
    Status status;
    item.file->describe(status, STATX_INO);
    text.print("tfd: %8d events: %8x data: %16lx  pos:%lu ino:%lx sdev:%lx\n", item.fd,
               item.event.events, u64{item.event.data}, *item.file->seek(0, SEEK_CUR),
               status.st_ino, status.st_dev);
  });
}
