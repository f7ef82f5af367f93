// An io_uring. All that its requests write is the ring's own or their files', so rings that
// different cores use share no cache line.
//
//   ring.cc         its memory and its descriptor, waiting, and closing
//   submission.cc   taking entries from the program
//   poller.cc       the thread that does so for IORING_SETUP_SQPOLL
#pragma once

#include "kernel/uring/buffer_groups.hh"
#include "kernel/uring/completion_queue.hh"
#include "kernel/uring/io_context.hh"
#include "kernel/uring/resources.hh"

namespace uring {

// What IORING_REGISTER_RESTRICTIONS allows. Each set has a bit for each opcode.
struct Restrictions {
  u64 registrations = 0, operations = 0;
  u8 allowed_flags = 0, required_flags = 0;

  bool allow(const io_uring_sqe& entry) const {
    return entry.opcode < 64 && operations >> entry.opcode & 1 &&
           !(required_flags & ~entry.flags) && !(entry.flags & ~(allowed_flags | required_flags));
  }
};

class Ring final : public IoContext, public SlabAllocated<Ring> {
 public:
  // The sizes in `parameters` have been checked. It fills in the offsets.
  static Result<Ref<Ring>> create(io_uring_params& parameters);
  explicit Ring(const io_uring_params& parameters);

  bool has(u32 setup_flag) const { return flags_ & setup_flag; }
  RingHeader& header() const { return queues_.at<RingHeader>(0); }
  Page* page_at(u64 index) const override;

  // How many entries wait to be submitted.
  u32 backlog() const { return header().sq_tail.load(acquire) - sq_head_.load(relaxed); }
  bool has_room() const { return backlog() < sq_entries_; }
  // Returns how many entries it has taken.
  Result<u32> submit(Task& task, u32 most);
  // Runs the task's woken requests, and sleeps until there are so many completions to collect.
  Result<> collect(Task& task, u32 wanted, Nanoseconds deadline);
  u32 poll(Poller* poller);

  // Who may use it. With IORING_SETUP_SINGLE_ISSUER, that is the task which enables it.
  bool is_enabled() const { return is_enabled_.load(acquire); }
  Result<> enable(const Task& task);
  Result<> check_issuer(const Task& task) const {
    return !sole_issuer_ || sole_issuer_ == task.tid ? Result<>() : Error(EEXIST);
  }
  Result<> restrict_to(const Restrictions& restrictions);
  bool allows_registration(u32 opcode) const {
    return !is_enabled() || !restrictions_ || restrictions_->registrations >> opcode & 1;
  }

  // EBADF for an empty slot. The file stays registered as long as `kept` lasts.
  Result<Ref<File>> registered_file(u32 index, Ref<Refcounted>& kept) const;

  bool report(const Request& request, long result, u32 flags) override;
  void deliver(Request& request) override;
  void run_deferred(Issuer& owner) override;
  bool has_deferred() const { return has_deferred_.load(); }
  void close() override;
  bool is_polled() const override { return has(IORING_SETUP_IOPOLL); }

  // For IORING_SETUP_SQPOLL.
  Result<> start_poller(Task& parent, Nanoseconds idle_time, std::optional<u32> core);
  std::atomic<bool> has_poller = false;
  WaitQueue poller_alarm, room_made;

  ResourceTable files, buffers;
  BufferGroups buffer_groups;

 private:
  class Submission;

  // Tells of deferred requests from a worker, since whoever woke them may hold an observer's lock.
  struct Herald final : ::Work {
    explicit Herald(Ring& ring) : ring(ring) {}
    void run() override;
    Ring& ring;
    std::atomic<bool> is_due = false;
  };

  Request* take_deferred();

  const u32 flags_, sq_entries_, sq_entry_size_;
  u32 sq_array_ = 0;  // its offset, or zero if entries are taken in order
  SharedPages queues_, sq_entries_pages_;
  std::atomic<bool> is_enabled_ = false;
  int sole_issuer_ = 0;
  std::optional<Restrictions> restrictions_;

  Mutex submitting_;
  std::atomic<u32> sq_head_ = 0;
  bool needs_requests_;  // no entry may be run without one

  Guarded<Mailbox> deferred_;
  std::atomic<bool> has_deferred_ = false;
  Herald herald_{*this};

 public:
  CompletionQueue completions;
};

// For both ways of cancelling, which take the same IORING_ASYNC_CANCEL flags.
Result<> check_cancel_flags(u32 flags);
Result<IoContext::Selection> select_to_cancel(Task& task, Ring& ring, u32 flags, u64 data, int fd,
                                              u8 opcode);

class RingFile final : public File, public SlabAllocated<RingFile> {
 public:
  static constexpr FileType kType = {.transfers = 0};

  explicit RingFile(Ref<ContextMemory> memory)
      : File(O_RDWR, LastClose::kObserved),
        ring(static_cast<Ring&>(*memory->context)),
        memory_(memory.leak()) {}

  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[io_uring]"}; }
  void print_details(TextSink& text) override;
  u32 poll(Poller* poller) override { return ring.poll(poller); }
  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override;

  Ring& ring;

 private:
  // It is scalable, so the ring outlives every borrower of the file.
  void closed() override { memory_->unref(); }

  ContextMemory* const memory_;  // counted until the last close
};

}  // namespace uring
