// eventfd: a counter that can be waited for.
#pragma once

#include "fs/fd/fd_table.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"

inline constexpr int EFD_SEMAPHORE = 1;  // not in Linux's UAPI headers until 6.5

class EventCounter final : public File, public SlabAllocated<EventCounter> {
 public:
  EventCounter(u64 count, int flags)
      : File(O_RDWR | (flags & O_NONBLOCK), LastClose::kObserved),
        is_semaphore_(flags & EFD_SEMAPHORE),
        count_(count) {}

  static constexpr FileType kType = {};
  const FileType& file_type() const override { return kType; }
  // EINVAL if the descriptor is of another kind.
  static Result<Ref<EventCounter>> hold_at(const FdTable& table, int fd) {
    auto* counter = TRY(table.get(fd))->as<EventCounter>();
    if (!counter) return Error(EINVAL);
    return counter->try_ref() ? Result(Ref<EventCounter>::adopt(counter)) : Error(EBADF);
  }
  // For the kernel: adds one, unless the counter is full. It does not sleep.
  void raise() {
    if (try_to_add(1)) raised_.wake_all(kInputReady);
  }

  Identity identity() const override { return {"anon_inode:[eventfd]"}; }
  void print_details(TextSink& text) override {
    text.print("eventfd-count: %16lx\neventfd-semaphore: %d\n", count_.load(), is_semaphore_);
  }
  Result<u64> seek(i64, int) override { return 0; }

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) override {
    if (to.remaining() < sizeof(u64)) return Error(EINVAL);
    u64 taken = try_to_take();
    if (!taken) TRY(keep_trying(to, raised_, [&] { return taken = try_to_take(); }));
    if (!to.put(&taken, sizeof taken)) return give_back(taken);
    lowered_.wake_all(kOutputReady);
    return sizeof taken;
  }

  [[gnu::flatten]] Result<size_t> write(IoBuffer& from) override {
    u64 added;
    if (from.remaining() != sizeof added) return Error(EINVAL);
    TRY(from.get(&added, sizeof added));
    if (added > kLargest) return Error(EINVAL);
    if (!try_to_add(added)) TRY(keep_trying(from, lowered_, [&] { return try_to_add(added); }));
    raised_.wake_all(kInputReady);
    return sizeof added;
  }

  u32 poll(Poller* poller) override { return poller ? watch_and_poll(*poller) : events(); }

 private:
  static constexpr u64 kLargest = UINT64_MAX - 1;

  u32 events() const {
    u64 count = count_.load();
    return count == 0 ? POLLOUT : count < kLargest ? POLLIN | POLLOUT : POLLIN;
  }
  [[gnu::noinline]] u32 watch_and_poll(Poller& poller) {
    watch_both_ways(&poller, raised_, lowered_);
    return events();
  }

  // Returns how much it took.
  u64 try_to_take() {
    u64 count = count_.load(relaxed);
    while (count && !count_.compare_exchange_weak(count, is_semaphore_ ? count - 1 : 0)) continue;
    return is_semaphore_ ? count != 0 : count;
  }

  bool try_to_add(u64 added) {
    for (u64 count = count_.load(relaxed); count <= kLargest - added;) {
      if (count_.compare_exchange_weak(count, count + added)) return true;
    }
    return false;
  }

  [[gnu::cold, gnu::noinline]] Error give_back(u64 taken) {
    u64 count = count_.load(relaxed);
    while (!count_.compare_exchange_weak(count, count + std::min(taken, kLargest - count)))
      continue;
    raised_.wake_all(kInputReady);
    return Error(EFAULT);
  }

  [[gnu::noinline]] Result<> keep_trying(const IoBuffer& buffer, WaitQueue& changes, auto attempt) {
    return Blocking(*this, buffer).until(changes, attempt);
  }

  const bool is_semaphore_;
  std::atomic<u64> count_;
  WaitQueue lowered_;
  alignas(kCacheLine) WaitQueue raised_;  // which epolls join and leave, and a read does not need
};
