// An epoll's items, in a hash table by file and descriptor.
//
// The table doubles a little at a time, so that no call has to move every item. Bucket i of the
// old array is split into buckets i and i + half of the new one, from the last down, and until
// then lookups go to the old one. So an item only ever moves to a higher bucket.
#pragma once

#include <linux/eventpoll.h>

#include "kernel/ipc/poll/file_listener.hh"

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
  std::atomic<u32> event_count = 0;
  bool removed = false, is_ready = false;
  EpollItem* next_in_bucket = nullptr;
  ListLink<EpollItem> ready_link;
};

class EpollItemTable {
 public:
  // Comes before the rest. It fails only for an empty table, since longer chains will do.
  Result<> make_room() { return count_ < buckets_.size() && !unsplit_ ? Result<>() : grow(); }

  EpollItem* find(const File& file, int fd) const { return link_to(file, fd); }
  void insert(EpollItem& item) { link_to(item.file, item.fd) = &item, count_++; }
  void erase(EpollItem& item) { link_to(item.file, item.fd) = item.next_in_bucket, count_--; }

  size_t bucket_count() const { return buckets_.size(); }
  EpollItem* first_in(size_t bucket) const {
    if (bucket % half() >= unsplit_) return buckets_[bucket];
    return bucket < half() ? old_[bucket] : nullptr;
  }

 private:
  size_t half() const { return buckets_.size() / 2; }
  EpollItem*& link_to(const File& file, int fd) const {
    size_t hash = fd + hash_word(reinterpret_cast<u64>(&file), 32);
    bool is_old = unsplit_ && (hash & (half() - 1)) < unsplit_;
    EpollItem** link =
        is_old ? &old_[hash & (half() - 1)] : &buckets_[hash & (buckets_.size() - 1)];
    while (*link && !((*link)->fd == fd && &(*link)->file == &file))
      link = &(*link)->next_in_bucket;
    return *link;
  }
  Result<> grow();

  size_t count_ = 0;
  size_t unsplit_ = 0;  // the buckets of `old_` that are still in use
  HeapArray<EpollItem*> buckets_, old_;
};
