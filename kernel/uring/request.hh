// One operation, from its submission to its completion.
//
// A request belongs to one thread, its owner, and only the owner attempts it, completes it or frees
// it. Anyone else can only wake it: a file that has become ready, a timer, a call that cancels. A
// request is either parked or busy, and whoever wakes a parked one puts it in its owner's mailbox.
// So it needs no lock, and all its work is done with the right memory, descriptors and identity.
//
// Linked requests hang from the first, and each starts when the one before it has ended.
#pragma once

#include "kernel/ipc/poll/file_listener.hh"
#include "kernel/lib/tree.hh"
#include "kernel/task/clock_id.hh"
#include "kernel/time/timer.hh"
#include "kernel/uring/operation.hh"

namespace uring {

class IoContext;
class Issuer;
class Ring;

class Request final : Timer, public SlabAllocated<Request> {
 public:
  Request(IoContext& context, const io_uring_sqe& given);
  ~Request();

  IoContext& context() const { return *context_; }
  // For an operation that only a ring can submit.
  Ring& ring() const;

  // Has the operation check the entry and copy its arguments.
  Result<> prepare(Task& task);
  // The issuer is the running thread's. It takes over the chain, which may be gone on return.
  void submit(Issuer& issuer);
  // For the issuer in whose mailbox it was.
  void resume(Issuer& issuer);

  // These are for any core, while something keeps the request from ending: it is pending and its
  // context is locked, or the caller is one of its listeners.
  void wake() { raise(kWoken); }
  // False if an attempt is under way, which may yet succeed.
  bool cancel() { return !(raise(kCancelled) & kAttempting); }
  bool is_cancelled() const { return state_.load(relaxed) & kCancelled; }
  bool may_wait() const { return may_wait_.load(relaxed); }
  Issuer& owner() const { return *owner_.load(); }
  // Makes a request that has not been attempted the worker's, which may wait for it.
  void give_to(Issuer& worker);
  // The IORING_OP_LINK_TIMEOUT that follows it, if one does.
  Request* time_limit() const {
    return next && next->entry.opcode == IORING_OP_LINK_TIMEOUT ? next : nullptr;
  }

  // The rest of these are for operations.

  // Has the file's `events` wake it from now on, and returns those that hold already.
  u32 listen();
  bool is_listening() const { return listener_ && listener_->is_listening(); }
  // For a request that completes many times. False if this result has to be its last.
  bool report_and_go_on(long result);

  void note_moved(size_t count) {
    buffer.skip(count);
    moved += count;
  }
  // For an operation that makes a file: gives it a descriptor, or the registered slot that the
  // entry names. `flags` may have O_CLOEXEC. Nothing is made if no descriptor is free.
  Result<long> install(Task& task, int flags, auto make_file) {
    if (entry.file_index) return install_as_registered(TRY(make_file()));
    FdReservation slot = TRY(task.fds().reserve(flags));
    return slot.install(TRY(make_file()));
  }

  // Makes room for arguments, which last as long as the request.
  template <class T>
  Result<T*> keep() {
    kept_ = TRY(or_no_memory(new Kept<T>));
    return &kept<T>();
  }
  template <class T>
  T& kept() const {
    return static_cast<Kept<T>*>(kept_)->value;
  }

  io_uring_sqe entry;
  Ref<File> file;
  std::atomic<u32> events = 0;
  // What is left to transfer, and how much has been.
  IoBuffer buffer;
  size_t moved = 0;
  // A time-out's. While the request is pending, another thread may change `when`.
  struct {
    std::atomic<Nanoseconds> when = kForever;
    bool is_relative = false, on_wall = false;

    Nanoseconds monotonic() const { return Deadline{when.load(relaxed), on_wall}.monotonic(); }
    void start() {
      if (std::exchange(is_relative, false)) when = later_by(monotonic_now(), when);
    }
  } deadline;

  u32 completion_flags = 0;
  // Whether what is linked to it is cancelled. An error usually decides that.
  enum class Verdict : u8 { kByResult, kFailure, kSuccess } verdict = Verdict::kByResult;
  // What stays registered for its sake: a file, and a buffer or a second file.
  std::array<Ref<Refcounted>, 2> resources;

  Request* next = nullptr;
  int refusal = 0;      // why it could not be prepared
  bool drains = false;  // for the first of a chain

  // For the lists and the tree that it joins.
  ListLink<Request> mailbox_link, owner_link, held_link;
  TreeLink<Request> pending_link;
  u64 serial = 0;  // nonzero while it is pending
  bool is_held = false;

 private:
  static constexpr u8 kBusy = 1, kWoken = 2, kAttempting = 4, kCancelled = 8;

  struct Arguments {
    virtual ~Arguments() = default;
  };
  template <class T>
  struct Kept final : Arguments, SlabAllocated<Kept<T>> {
    T value;
  };

  struct Listener final : FileListener {
    explicit Listener(Request& request) : FileListener(*request.file), request(request) {
      wait_in_turn();
    }
    void on_events(u32 announced) override;
    void file_closed(File&) override {}
    Request& request;
  };

  Result<long> install_as_registered(Ref<File> made);

  static void run_chain(Request* request, Issuer& issuer);
  std::optional<long> advance(Issuer& issuer);
  Result<> begin(Task& task);
  Result<long> attempt(Task& task);
  int await_file();
  Result<> become_pending(Issuer& issuer);
  bool hand_over(Issuer& issuer, int reason);
  void start_timer();
  Nanoseconds next_alarm() const;
  bool has_run_out_of_time() const;
  void stop_waiting();
  Request* finish(Issuer& issuer, long result);
  void report(long result, bool has_failed);
  void abandon_rest(bool silently);

  u8 raise(u8 reason);
  Nanoseconds fire(Nanoseconds now) override;

  const Operation* const operation_;
  Ref<IoContext> context_;
  Arguments* kept_ = nullptr;
  std::optional<Listener> listener_;
  std::atomic<Issuer*> owner_ = nullptr;
  std::atomic<u8> state_ = kBusy;
  std::atomic<bool> may_wait_ = false;
  bool was_held_ = false, has_begun_ = false, is_in_owners_list_ = false;
  u8 false_alarms_ = 0;
};

using Mailbox = List<Request, &Request::mailbox_link>;

}  // namespace uring
