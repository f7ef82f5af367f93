// One of a disk controller's queues. Each core has its own if the controller has enough, and is
// interrupted for it. Nothing here allocates, so pages can be written back when memory is out.
#pragma once

#include "kernel/sched/wait_queue.hh"

namespace block {

// Physical memory within one page.
struct Segment {
  u64 address;
  u32 size;
};

// Only its first segment may start inside a page, and only its last may end inside one.
struct Request {
  static constexpr unsigned kMostSegments = 64;
  enum class Operation : u8 { kRead, kWrite, kFlush };

  Operation operation = Operation::kRead;
  bool is_durable = false;  // a write that must not rest in the disk's cache
  u32 unit = 0;             // which of the controller's disks
  u64 first_sector = 0;
  u32 sectors = 0;
  std::span<const Segment> segments;
};

// The requests that one thread waits for.
struct Outstanding {
  Thread* thread = nullptr;  // null at boot, when nothing can sleep
  std::atomic<unsigned> count = 0;
  std::atomic<int> error = 0;
};

class alignas(kCacheLine) Queue : Pinned {
 public:
  static constexpr unsigned kDepth = 32;

  // At boot: this core is to hear of finished requests.
  void serve_on(unsigned core);
  // It sleeps until there is room.
  void submit(const Request& request, Outstanding& owner);
  // Tells the owners of finished requests.
  void reap();

  ListLink<Queue> of_core;

 protected:
  ~Queue() = default;

  struct Outcome {
    unsigned tag;
    int error;
  };
  // These run under the queue's lock. A tag is below kDepth, and is that of one request at a time.
  virtual bool try_start(unsigned tag, const Request& request) = 0;
  virtual std::optional<Outcome> take_finished() = 0;

 private:
  bool try_submit(const Request& request, Outstanding& owner);

  SpinLock lock_;
  u32 busy_tags_ = 0;
  std::array<Outstanding*, kDepth> owners_{};
  WaitQueue has_room_;
};

}  // namespace block
