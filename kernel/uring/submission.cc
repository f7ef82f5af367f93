// Taking entries from the program.
//
// Most entries are plain transfers that can finish at once. Those are run straight from the
// program's ring, and their completions are posted together.
// Any other entry is copied into a request.
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/ring.hh"
#include "kernel/uring/transfers.hh"

namespace uring {

class Ring::Submission {
 public:
  Submission(Ring& ring, Task& task, u32 count)
      : ring_(ring), task_(task), head_(ring.sq_head_.load(relaxed)), end_(head_ + count) {}

  Result<u32> run() {
    const u32 first = head_;
    Result<> outcome;
    while (outcome && head_ != end_) {
      if (!last_ && !ring_.needs_requests_ && run_at_once()) continue;
      outcome = add_request();
      if (pacer_.is_due()) yield_point();
    }
    if (first_) submit_chain();
    ring_.sq_head_.store(head_, relaxed);
    ring_.header().sq_head.store(head_, release);
    u32 taken = head_ - first - dropped_;
    return taken == 0 && outcome.error() == ENOMEM ? Error(EAGAIN) : Result(taken);
  }

 private:
  static constexpr u32 kBatch = 32;

  // Null if the program has given a bad index.
  const volatile io_uring_sqe* entry_at(u32 position) const {
    u32 index = position & (ring_.sq_entries_ - 1);
    if (u32 array = ring_.sq_array_) index = ring_.queues_.at<volatile u32>(array + index * 4);
    if (index >= ring_.sq_entries_) return nullptr;
    return &ring_.sq_entries_pages_.at<io_uring_sqe>(index * ring_.sq_entry_size_);
  }

  // False if it has come to an entry that needs a request.
  [[gnu::flatten, gnu::noinline]] bool run_at_once() {
    std::array<Outcome, kBatch> outcomes;
    const u32 count = std::min(end_ - head_, kBatch);
    u32 done = 0;
    for (; done < count; done++) {
      const volatile io_uring_sqe* entry = entry_at(head_ + done);
      if (!entry || !transfer_at_once(task_, ring_, *entry, outcomes[done], moved_)) break;
    }
    if (done == 0) return false;
    head_ += done;
    ring_.completions.post({outcomes.data(), done});
    if (done == count && head_ != end_) yield_point();
    return done == count;
  }

  // An error ends the submission.
  [[gnu::flatten, gnu::noinline]] Result<> add_request() {
    size_t moved = std::exchange(moved_, 0);
    const volatile io_uring_sqe* entry = entry_at(head_);
    if (!entry) {
      ring_.header().sq_dropped++;
      return head_++, dropped_++, Error(EINVAL);
    }
    Request* request = TRY(with_retry([&]() -> Result<Request*> {
      TRY(Issuer::of(task_));
      return or_no_memory(new Request(ring_, *const_cast<const io_uring_sqe*>(entry)));
    }));
    head_++;
    const u8 flags = request->entry.flags;
    const int refusal = request->refusal = check_and_prepare(*request).error();
    if (moved) request->note_moved(std::min(moved, request->buffer.remaining()));

    (last_ ? last_->next : first_) = request;
    last_ = request;
    if (refusal && !first_->refusal) first_->refusal = ECANCELED;
    if (flags & IOSQE_IO_DRAIN) first_->drains = ring_.needs_requests_ = true;
    if (flags & (IOSQE_IO_LINK | IOSQE_IO_HARDLINK)) return {};
    submit_chain();
    return Error(ring_.has(IORING_SETUP_SUBMIT_ALL) ? 0 : refusal);
  }

  Result<> check_and_prepare(Request& request) {
    constexpr u8 kKnownFlags = (IOSQE_CQE_SKIP_SUCCESS << 1) - 1;
    const io_uring_sqe& entry = request.entry;
    const Operation* operation = Operation::of(entry.opcode);
    if (!operation && entry.opcode < kOpcodes) {
      return UNIMPLEMENTED(EINVAL, "io_uring_enter",
                           "a ring's operations on attributes, devices, futexes or children, sends "
                           "with no copy, and multishot reads");
    }
    if (!operation || entry.flags & ~kKnownFlags) return Error(EINVAL);
    if (ring_.restrictions_ && !ring_.restrictions_->allow(entry)) return Error(EACCES);
    if (ring_.has(IORING_SETUP_IOPOLL) && !(operation->traits & kSuitsPolledRings))
      return Error(EINVAL);
    if (entry.personality) return Error(EINVAL);  // none can be registered
    if (entry.opcode == IORING_OP_LINK_TIMEOUT && (!last_ || last_->entry.opcode == entry.opcode))
      return Error(EINVAL);
    return request.prepare(task_);
  }

  void submit_chain() {
    last_ = nullptr;
    std::exchange(first_, nullptr)->submit(*task_.issuer);
  }

  Ring& ring_;
  Task& task_;
  u32 head_;
  const u32 end_;
  u32 dropped_ = 0;
  size_t moved_ = 0;  // by the entry at the head, before it turned out to need a request
  Request *first_ = nullptr, *last_ = nullptr;  // of a chain that is not yet whole
  Pacer pacer_{16};
};

[[gnu::flatten, gnu::noinline]] Result<u32> Ring::submit(Task& task, u32 most) {
  Holding locked(submitting_);
  return Submission(*this, task, std::min({most, backlog(), sq_entries_})).run();
}

}  // namespace uring
