// An epoll's set of items.
#include "kernel/ipc/epoll/epoll.hh"

#include <linux/fs.h>

#include "kernel/ipc/poll/poll.hh"
#include "kernel/lib/format.hh"
#include "kernel/sched/steps.hh"

void EpollItem::file_closed(File&) {
  auto items = owner.items_.lock();
  if (!removed) owner.remove(*items, *this);
}

File* EpollItem::watching_file() { return owner.file_.load(relaxed); }

void Epoll::configure(EpollItem& item, const epoll_event& event) {
  item.data = event.data;
  item.events.store(event.events | kAlwaysReported);
  if (item.listen(item.interest())) mark_ready(item);
}

Result<> Epoll::add(EpollItemTable& items, File& target, int fd, const epoll_event& event) {
  EpollItem* item = TRY(or_no_memory(new EpollItem(*this, target, fd)));
  items.insert(*item);
  target.add_watcher(*item);
  // The item is in place first, so of two that are added at once one counts the other's paths.
  bool fits = !file_.load(relaxed)->is_watched() || of(target) || has_few_paths(target);
  if (fits) configure(*item, event);
  if (item->is_listening()) return {};
  remove(items, *item);
  return Error(fits ? EPERM : EINVAL);
}

void Epoll::remove(EpollItemTable& items, EpollItem& item) {
  item.removed = true;
  item.cancel();
  item.file.remove_watcher(item);
  items.erase(item);
  if (Holding holding(ready_lock_); item.is_ready) dequeue(item);
  item.retire();
}

Result<> Epoll::control(int operation, File& target, int fd, const epoll_event& event) {
  auto items = items_.lock();
  TRY(items->make_room());
  EpollItem* item = items->find(target, fd);
  if (operation == EPOLL_CTL_ADD) return item ? Error(EEXIST) : add(*items, target, fd, event);
  if (operation != EPOLL_CTL_DEL && operation != EPOLL_CTL_MOD) return Error(EINVAL);
  if (!item) return Error(ENOENT);
  if (operation == EPOLL_CTL_DEL) {
    remove(*items, *item);
  } else if (item->events & EPOLLEXCLUSIVE) {
    return Error(EINVAL);
  } else {
    configure(*item, event);
  }
  return {};
}

void Epoll::close() {
  constexpr unsigned kVisitsInOneStep = 1024;
  file_.store(nullptr, relaxed);
  run_in_steps([self = Ref(*this), bucket = size_t{0}]() mutable {
    auto items = self->items_.lock();
    for (unsigned visits = 0; visits < kVisitsInOneStep && bucket < items->bucket_count();
         visits++) {
      EpollItem* item = items->first_in(bucket);
      item ? self->remove(*items, *item) : void(bucket++);
    }
    return bucket < items->bucket_count();
  });
}

bool Epoll::copy_next(Place& place, ItemCopy& copy) {
  auto items = items_.lock();
  if (place.bucket >= items->bucket_count()) return false;
  EpollItem* next = nullptr;
  for (EpollItem* item = items->first_in(place.bucket); item; item = item->next_in_bucket) {
    if (item > place.last && (!next || item < next)) next = item;
  }
  place = {place.bucket + !next, next};
  if (next) copy = {next->file.hold().take(), next->fd, {next->events.load(relaxed), next->data}};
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
