// A lasting interest in a file's events, which does not keep the file open.
#pragma once

#include "fs/vfs/file.hh"

// It is freed by retiring, after cancel().
class Subscription : public Retirable, public CloseWatcher, Poller {
 public:
  // Listens from now on for at least these events, and returns those that hold already.
  u32 subscribe(u32 events) {
    wanted = events;
    return file.poll(this) & events;
  }
  // False for a file that is always ready, and so has no events.
  bool is_listening() const { return taps_[0].queue; }
  void cancel() {
    for (Tap& tap : taps_) {
      if (tap.queue) std::exchange(tap.queue, nullptr)->remove(tap);
    }
  }

  File& file;

 protected:
  explicit Subscription(File& file) : file(file) {}
  // Runs under the lock of one of the file's wait queues.
  virtual void happened(u32 events) = 0;

 private:
  struct Tap final : WaitQueue::Listener {
    bool notify(u32 events) override {
      owner->happened(events);
      return false;
    }
    Subscription* owner = nullptr;
    WaitQueue* queue = nullptr;
  };

  void watch(WaitQueue& queue) final {
    for (Tap& tap : taps_) {
      if (tap.queue == &queue) return;
      if (tap.queue) continue;
      tap.owner = this, tap.queue = &queue;
      return queue.add(tap);
    }
    panic("a file has more than two wait queues");
  }

  std::array<Tap, 2> taps_;
};
