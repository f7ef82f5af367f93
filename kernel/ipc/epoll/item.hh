// One file that an epoll watches, through one descriptor.
#pragma once

#include <linux/eventpoll.h>

#include "kernel/ipc/poll/file_listener.hh"
#include "kernel/sync/seqlock.hh"

inline constexpr u32 kEpollModes = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;

class Epoll;

struct EpollItem final : FileListener, SlabAllocated<EpollItem> {
  // What the program has asked for.
  struct Request {
    u32 interest() const { return events & ~kEpollModes; }
    bool is_level_triggered() const { return !(events & (EPOLLET | EPOLLONESHOT)); }

    u32 events;
    u32 edition;  // counts the times that the program has set it
    u64 data;
  };

  EpollItem(Epoll& owner, File& file, int fd, u64 key)
      : FileListener(file), owner(owner), key(key), fd(fd) {}
  ~EpollItem() override = default;
  Request current_request() {
    return request.read([](const Request& seen) { return seen; });
  }
  void on_events(u32 occurred) override;
  void file_closed(File&) override;
  File* watching_file() override;

  Epoll& owner;
  std::atomic<bool> is_removed = false;  // set under its shard's lock

  // For the ReadyList. The first two are written under the lock of the item's lane.
  enum class Place : u8 { kNone, kInLane, kKept, kAbandoned };  // the last is kept, and removed
  std::atomic<Place> place = Place::kNone;
  std::atomic<u32> event_count = 0;
  u64 queued_at = 0;  // by the time-stamp counter
  u64 seen_in = 0;    // the last collection that polled it
  ListLink<EpollItem> ready_link;

  // What a search of the ItemTree reads, which no event writes.
  alignas(kCacheLine) const u64 key;
  std::array<std::atomic<EpollItem*>, 2> children{};
  SeqGuarded<Request> request;
  const int fd;
};
