// The threads that wait for the pages of one userfaultfd.
//
// A fault cannot wait where it finds its page missing, so it answers "would block" with an errand.
// The errand joins the queue, looks at the page again, and sleeps. Whoever supplies a page then
// looks at the queue, so one of them sees the other. Afterwards the thread takes its fault again.
//
// Lock order: the queue, then a range of an address space.
#pragma once

#include <linux/ioctl.h>
#include <linux/userfaultfd.h>

#include "fs/io/io_buffer.hh"
#include "kernel/lib/format.hh"
#include "kernel/sched/wait_queue.hh"
#include "vm/space/address_space.hh"

class FaultQueue final : public Refcounted, public PageWatcher, public SlabAllocated<FaultQueue> {
 public:
  static constexpr u64 kFeatures = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_THREAD_ID;

  FaultQueue(WeakSpace& space, bool is_for_user_mode_only)
      : Refcounted(Mode::kEager), space_(space), is_for_user_mode_only_(is_for_user_mode_only) {}

  // Null once its program has ended.
  Ref<AddressSpace> space() const { return space_->upgrade(); }
  // Its number among the space's watchers, which it takes at the first call. It may sleep.
  Result<unsigned> number_in(AddressSpace& space);
  // From now on its pages fill with zeros, as others do.
  void close();

  bool has_unread() const { return unread_count_.load() > 0; }
  // Tells of as many faults as fit, each only once. Returns how many.
  Result<size_t> report(IoBuffer& to);
  void wake(Range pages);
  void print_counts(TextSink& text);

  std::atomic<u64> features = 0;
  WaitQueue arrivals;

 private:
  struct Fault {
    u64 page;
    bool will_write, is_unread = true;
    Thread& thread = current_thread();
    std::atomic<bool> is_woken = false;  // after this, it may be gone at any moment
    ListLink<Fault> link;
  };
  struct Faults {
    List<Fault, &Fault::link> unread, reported;
  };

  Error page_is_missing(u64 page, bool will_write, Use use) override;
  void await_page(u64 page, bool will_write, Interrupt by);
  void remove(Faults& faults, Fault& fault);

  const Ref<WeakSpace> space_;
  const bool is_for_user_mode_only_;
  std::atomic<bool> has_number_ = false;  // and no page has it from an earlier watcher
  unsigned number_ = 0;
  Mutex numbering_;
  Guarded<Faults> faults_;
  std::atomic<unsigned> unread_count_ = 0;  // changed under the lock
};
