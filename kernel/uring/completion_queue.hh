// The half of a ring that the kernel fills. What does not fit waits in a list, and is not lost.
#pragma once

#include "kernel/ipc/events/eventfd.hh"
#include "kernel/uring/request.hh"
#include "kernel/uring/shared_pages.hh"

namespace uring {

// The start of the memory that a ring shares with its program. The kernel trusts none of it.
struct RingHeader {
  alignas(kCacheLine) std::atomic<u32> sq_head;
  alignas(kCacheLine) std::atomic<u32> sq_tail;
  alignas(kCacheLine) std::atomic<u32> cq_head;
  alignas(kCacheLine) std::atomic<u32> cq_tail;
  alignas(kCacheLine) u32 sq_mask, cq_mask, sq_entries, cq_entries;
  std::atomic<u32> sq_flags, cq_flags, sq_dropped, cq_lost;
};

// An io_uring_cqe.
struct Outcome {
  u64 user_data;
  i32 result;
  u32 flags;
};

class CompletionQueue : Pinned {
 public:
  // The entries follow the header.
  CompletionQueue(const SharedPages& pages, u32 entries, u32 entry_size)
      : pages_(pages), entries_(entries), entry_size_(entry_size) {}
  ~CompletionQueue();

  // The caller of these holds no spin lock. `are_counted` is false for those of time-outs.
  void post(std::span<const Outcome> outcomes, bool are_counted = true);
  // False, with nothing done, if there is no room.
  bool try_post(const Outcome& outcome);
  // Moves in what there is now room for. It has safe points.
  void take_in_overflow();
  void discard_overflow();

  u32 size() const { return tail_.load(relaxed) - header().cq_head.load(acquire); }
  u32 capacity() const { return entries_; }
  bool has_overflowed() const { return has_overflowed_.load(relaxed); }
  // Whether one has been lost for want of memory, since this was last asked.
  bool take_loss() { return has_lost_.load(relaxed) && has_lost_.exchange(false); }
  // How many time-outs have expired, each of which ends any wait.
  u32 expiries() const { return expiries_.load(relaxed); }
  void note_expiry() { expiries_++; }

  // A time-out that also ends after so many more completions.
  class Countdown : Pinned {
   public:
    ~Countdown();
    void start(CompletionQueue& queue, Request& request, u32 count);
    bool has_started() const { return queue_; }
    bool is_over() const { return is_over_.load(); }

   private:
    friend class CompletionQueue;
    static bool precedes(const Countdown& one, const Countdown& other) {
      return one.target_ < other.target_;
    }
    CompletionQueue* queue_ = nullptr;
    Request* request_ = nullptr;
    u64 target_ = 0;
    std::atomic<bool> is_over_ = false;
    TreeLink<Countdown> link_;
  };

  // EBUSY if there is one already, and ENXIO if there is none.
  Result<> set_eventfd(Ref<EventCounter> counter, bool only_for_workers);
  Result<> clear_eventfd();
  bool has_eventfd() const { return eventfd_.get(); }

  // The queue for poll and epoll.
  WaitQueue& start_polling() { return is_observed_.store(true), pollers_; }
  bool is_observed() const { return is_observed_.load(); }
  // Tells them and the eventfd that there is something to collect.
  void tell_observers();

  WaitQueue sleepers;  // threads in io_uring_enter, which any context may wake

 private:
  struct Overflow : SlabAllocated<Overflow> {
    Outcome outcome;
    ListLink<Overflow> link;
  };

  RingHeader& header() const { return pages_.at<RingHeader>(0); }
  u32 room() const { return entries_ - std::min(size(), entries_); }
  void write(std::span<const Outcome> outcomes);
  void keep_for_later(std::span<const Outcome> outcomes);
  void count(size_t completions);
  void announce();

  const SharedPages& pages_;
  const u32 entries_, entry_size_;

  SpinLock lock_;
  std::atomic<u32> tail_ = 0, expiries_ = 0;
  std::atomic<bool> has_overflowed_ = false, has_lost_ = false, is_observed_ = false;
  bool eventfd_is_for_workers_ = false;
  u64 count_ = 0;
  List<Overflow, &Overflow::link> overflow_;
  Tree<Countdown, &Countdown::link_, Countdown::precedes> countdowns_;
  RcuRef<EventCounter> eventfd_;
  WaitQueue pollers_;
};

}  // namespace uring
