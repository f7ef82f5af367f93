// The events that an inotify instance has yet to deliver, in order.
#pragma once

#include "fs/vfs/notices.hh"
#include "kernel/ipc/wait/blocking.hh"

class EventQueue : Pinned {
 public:
  explicit EventQueue(u32 capacity) : capacity_(capacity) {}
  ~EventQueue();

  // An event that repeats the last one is dropped. So is one for which there is no room or no
  // memory, and the reader then gets IN_Q_OVERFLOW.
  void post(int watch, const Notice& notice);
  // Moves as many whole events as fit, which may be none. EINVAL if the first does not fit.
  Result<> take(IoBuffer& to);

  bool empty() const { return bytes() == 0; }
  size_t bytes() const { return bytes_.load(); }

  WaitQueue arrivals;

 private:
  // The name follows it in memory, with the zeros that pad it.
  struct Event {
    static void operator delete(void* memory) { free_object(memory); }
    size_t size() const { return sizeof header + header.length; }
    char* name() { return reinterpret_cast<char*>(this + 1); }

    ListLink<Event> link;
    size_t name_length = 0;
    struct {
      int watch;
      u32 events, cookie, length;
    } header{};
  };
  static_assert(sizeof(Event::header) == sizeof(inotify_event));

  static Event* create_event(int watch, const Notice& notice);
  void put_back(Event* event);
  // These two need the lock.
  bool repeats_last(int watch, const Notice& notice) const;
  void account_for(const Event& event, int change);

  SpinLock lock_;
  List<Event, &Event::link> events_;
  u32 count_ = 0;
  const u32 capacity_;
  std::atomic<size_t> bytes_ = 0;
  bool is_overflow_in_use_ = false;
  Event overflow_ = {.header = {-1, IN_Q_OVERFLOW}};
};
