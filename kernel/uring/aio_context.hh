// A context of io_setup. A program knows it by the address at which its ring of events is mapped,
// so it needs no table, and ends with that mapping.
#pragma once

#include <linux/aio_abi.h>

#include "kernel/ipc/events/eventfd.hh"
#include "kernel/uring/io_context.hh"
#include "kernel/uring/shared_pages.hh"

namespace uring {

class AioContext final : public IoContext, public SlabAllocated<AioContext> {
 public:
  // Makes one with room for at least so many events, and gives its address.
  static Result<u64> create_and_map(Task& task, u32 events);
  // EINVAL unless there is one at that address, which the task's process has made.
  static Result<Ref<AioContext>> at(Task& task, u64 address);
  // Cancels its requests, waits for them, and unmaps it.
  Result<> destroy(Task& task);

  explicit AioContext(const AddressSpace& space) : space_(&space) {}

  // Takes the room for one request's event, which post() fills. EAGAIN if there is none.
  Result<> reserve();
  void unreserve();
  // The entry's user_data is the address of its iocb, and its addr3 is the iocb's data. The counter
  // is the eventfd to raise, if there is one.
  void post(const io_uring_sqe& entry, long result, EventCounter* counter);
  // Copies out from `least` to `most` events, or fewer at the deadline or at a signal.
  Result<long> collect(Task& task, u64 least, u64 most, UserOut<io_event> to, Nanoseconds deadline);

  // The request's second resource is its counter.
  bool report(const Request& request, long result, u32 flags) override;
  Page* page_at(u64 index) const override { return pages_.page(index); }
  AioContext* as_aio() override { return this; }

 private:
  // Libraries read this, and may take events themselves, though it is in no header of Linux's.
  struct Header {
    u32 id, slots;
    std::atomic<u32> head, tail;
    u32 magic, compatible_features, incompatible_features, size;
  };
  static_assert(sizeof(Header) == sizeof(io_event));

  Header& header() const { return pages_.at<Header>(0); }
  io_event& slot(u32 index) const { return pages_.at<io_event>((index + 1) * sizeof(io_event)); }
  u32 head() const {
    u32 given = header().head.load(acquire);
    return given < slots_ ? given : 0;
  }
  u32 events_from(u32 head) const {
    u32 tail = tail_.load(acquire);
    return tail >= head ? tail - head : tail + slots_ - head;
  }
  Result<u32> take_some(u64 most, UserOut<io_event> to);

  const AddressSpace* const space_;  // only compared
  u64 address_ = 0;
  SharedPages pages_;
  u32 slots_ = 0;  // of which one stays empty

  SpinLock lock_;
  std::atomic<u32> tail_ = 0;
  u32 reserved_ = 0;
  SpinLock taking_;  // it is held across a copy to the program
  WaitQueue sleepers_;
};

}  // namespace uring
