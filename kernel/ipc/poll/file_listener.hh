// A lasting interest in a file's events, which does not keep the file open.
#pragma once

#include "fs/vfs/file.hh"

// It is freed by retiring, after cancel().
class FileListener : public Retirable, public CloseWatcher, Poller {
 public:
  // Listens from now on for at least these events, and returns those that hold already.
  u32 listen(u32 events) {
    wanted = events;
    return file.poll(this) & events;
  }
  // False for a file that is always ready, and so has no events.
  bool is_listening() const { return entries_[0].queue; }
  void cancel() {
#pragma GCC unroll 2
    for (Entry& entry : entries_) {
      if (!entry.queue) return;  // they are used in order
      std::exchange(entry.queue, nullptr)->remove(entry);
    }
  }

 protected:
  explicit FileListener(File& file) : file(file) {}
  // Before it listens: it then hears after those that came earlier, as a sleeping reader does.
  void wait_in_turn() {
    for (Entry& entry : entries_) entry.exclusive = true;
  }
  // Runs under the lock of one of the file's wait queues.
  virtual void on_events(u32 events) = 0;

 private:
  struct Entry final : WaitQueue::Listener {
    bool notify(u32 events) override {
      owner->on_events(events);
      return false;
    }
    FileListener* owner = nullptr;
    WaitQueue* queue = nullptr;
  };

  void watch(WaitQueue& queue) final {
    for (Entry& entry : entries_) {
      if (entry.queue == &queue) return;
      if (entry.queue) continue;
      entry.owner = this, entry.queue = &queue;
      return queue.add(entry);
    }
    panic("a file has more than two wait queues");
  }

  std::array<Entry, 2> entries_;

 public:
  File& file;  // away from the first entry, which other listeners of the file write
};
