// eventfd: a counter that can be waited for.
#include "kernel/ipc/blocking.hh"
#include "kernel/proc/syscall.hh"

namespace {

constexpr int EFD_SEMAPHORE = 1;  // not in Linux's UAPI headers until 6.5

class EventCounter final : public File, public SlabAllocated<EventCounter> {
 public:
  EventCounter(u64 count, int flags)
      : File(O_RDWR | (flags & O_NONBLOCK), LastClose::kUnobserved),
        is_semaphore_(flags & EFD_SEMAPHORE),
        count_(count) {}

  Identity identity() const override { return {"anon_inode:[eventfd]"}; }
  Result<u64> seek(i64, int) override { return 0; }

  Result<size_t> read(IoBuffer& to) override {
    if (to.remaining() < sizeof(u64)) return Error(EINVAL);
    Blocking blocking(*this, to);
    for (;;) {
      u64 count = count_.load(), taken = is_semaphore_ ? 1 : count;
      if (count == 0) {
        TRY(blocking.until(raised_, [&] { return count_ != 0; }));
      } else if (count_.compare_exchange_weak(count, count - taken)) {
        lowered_.wake_all(kOutputReady);
        TRY(to.put(&taken, sizeof taken));
        return sizeof taken;
      }
    }
  }

  Result<size_t> write(IoBuffer& from) override {
    u64 added;
    if (from.remaining() < sizeof added) return Error(EINVAL);
    TRY(from.get(&added, sizeof added));
    if (added > kLargest) return Error(EINVAL);
    Blocking blocking(*this, from);
    for (;;) {
      u64 count = count_.load();
      if (count > kLargest - added) {
        TRY(blocking.until(lowered_, [&] { return count_ <= kLargest - added; }));
      } else if (count_.compare_exchange_weak(count, count + added)) {
        raised_.wake_all(kInputReady);
        return sizeof added;
      }
    }
  }

  u32 poll(Poller* poller) override {
    watch_both_ways(poller, raised_, lowered_);
    u64 count = count_.load();
    return (count > 0 ? POLLIN : 0) | (count < kLargest ? POLLOUT : 0);
  }

 private:
  static constexpr u64 kLargest = UINT64_MAX - 1;

  const bool is_semaphore_;
  std::atomic<u64> count_;
  WaitQueue raised_, lowered_;
};

}  // namespace

SYSCALL(eventfd2, u32 count, int flags) {
  if (flags & ~(O_CLOEXEC | O_NONBLOCK | EFD_SEMAPHORE)) return Error(EINVAL);
  return task.fds().add(TRY(make_ref<EventCounter>(count, flags)), flags);
}

SYSCALL(eventfd, u32 count) { return sys_eventfd2(task, count, 0); }
