#include "kernel/uring/request.hh"

#include "kernel/ipc/poll/poll.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/ring.hh"
#include "kernel/uring/workers.hh"

namespace uring {

namespace {

// A file that says this often that it is ready, and is not, is waited for in the ordinary way.
constexpr u8 kMostFalseAlarms = 3;
// How soon a deadline on the wall clock notices that the clock has been set.
constexpr Nanoseconds kWallClockCheck = kSecond;

bool means_interrupted(int error) {
  return error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK);
}

}  // namespace

Request::Request(IoContext& context, const io_uring_sqe& given)
    : entry(given), operation_(Operation::of(entry.opcode)), context_(context) {}

Request::~Request() { delete kept_; }

Ring& Request::ring() const { return static_cast<Ring&>(*context_); }

Result<> Request::prepare(Task& task) {
  if (!operation_ || !operation_->allows_fields_of(entry)) return Error(EINVAL);
  if (entry.flags & IOSQE_BUFFER_SELECT && !(operation_->traits & kSelectsBuffers))
    return Error(EOPNOTSUPP);
  if (entry.flags & IOSQE_FIXED_FILE && operation_->traits & kTakesDescriptor) return Error(EBADF);
  if (!operation_->prepare) return {};
  return with_retry([&] {
    delete std::exchange(kept_, nullptr);
    return operation_->prepare(task, *this);
  });
}

Result<long> Request::install_as_registered(Ref<File> made) {
  Ref<Resource> resource = TRY(Resource::of_file(std::move(made)));
  return ResourceTable::Editor(ring().files).install(entry.file_index, std::move(resource));
}

// Running.

void Request::submit(Issuer& issuer) {
  owner_.store(&issuer, relaxed);
  was_held_ = !context_->admit(*this);
  run_chain(this, issuer);
}

void Request::resume(Issuer& issuer) { run_chain(this, issuer); }

[[gnu::flatten, gnu::noinline]] void Request::run_chain(Request* request, Issuer& issuer) {
  for (Pacer pacer(16); request; pacer.step()) {
    std::optional<long> result = request->advance(issuer);
    if (!result) return;
    request = request->finish(issuer, *result);
  }
}

// Gives the result, or nothing if the request has left the caller's hands.
std::optional<long> Request::advance(Issuer& issuer) {
  for (;;) {
    u8 found = state_.load(relaxed);
    while (!state_.compare_exchange_weak(found, (found & ~kWoken) | kAttempting)) continue;
    if (found & kCancelled || issuer.is_leaving() || has_run_out_of_time()) return -ECANCELED;

    was_held_ = was_held_ && context_->holds_back(*this);
    Result<long> result = was_held_ ? Error(kParked) : attempt(issuer.task);
    if (result) return *result;
    int error = result.error() == kNotReady ? await_file() : result.error();
    if (may_wait() && means_interrupted(error)) {
      if (is_cancelled() || has_run_out_of_time() || issuer.is_dismissed()) return -ECANCELED;
      error = kWaitsForOthers;  // this thread has something else to do
    }
    if (error < kNotReady) return error < ERESTARTSYS ? -error : -EINTR;
    if (!become_pending(issuer)) return -ECANCELED;
    start_timer();

    if (error == kWaitsForDisk || error == kWaitsForOthers) {
      if (hand_over(issuer, error)) return std::nullopt;
      if (error == kWaitsForOthers) return -EAGAIN;
      may_wait_.store(true);
    } else if (error == kHasMore) {
      state_.fetch_and(~kAttempting);
      context_->deliver(*this);
      return std::nullopt;
    } else if (u8 quiet = kBusy | kAttempting; state_.compare_exchange_strong(quiet, 0)) {
      return std::nullopt;
    }
  }
}

// The file is looked up only now, since an earlier request of the chain may have opened it.
Result<> Request::begin(Task& task) {
  if (refusal) return Error(refusal);
  if (operation_->traits & kNeedsFile && !file) {
    file = entry.flags & IOSQE_FIXED_FILE ? TRY(ring().registered_file(entry.fd, resources[0]))
                                          : TRY(TRY(task.fds().get(entry.fd))->hold());
  }
  deadline.start();
  if (Request* limit = time_limit()) limit->deadline.start();
  has_begun_ = true;
  return {};
}

// It settles what a system call leaves to its return: pages to load, and deferred writes.
Result<long> Request::attempt(Task& task) {
  if (!has_begun_) TRY(begin(task));
  Result<long> result = with_retry([&]() -> Result<long> {
    Result<long> once = operation_->perform(task, *this);
    return once.error() == ERESTARTWAIT && !may_wait() ? Error(kWaitsForDisk) : once;
  });
  if (!has_unfinished_call(task)) return result;
  Result<> written = task.deferred_writes.flush();
  task.blocker = nullptr;
  task.call_notes = nullptr;
  return written ? result : Error(EFAULT);
}

// Waiting.

u32 Request::listen() {
  if (!listener_) listener_.emplace(*this);
  return listener_->listen(events.load(relaxed) | kAlwaysReported);
}

void Request::Listener::on_events(u32 announced) {
  if (!announced || announced & (request.events.load(relaxed) | kAlwaysReported)) request.wake();
}

int Request::await_file() {
  if (may_wait()) return EAGAIN;
  if (!listen()) return false_alarms_ = 0, is_listening() ? kParked : kWaitsForOthers;
  return is_listening() && ++false_alarms_ < kMostFalseAlarms ? kHasMore : kWaitsForOthers;
}

// From now on a cancellation can find it, and so can its owner's exit.
Result<> Request::become_pending(Issuer& issuer) {
  if (!serial) TRY(context_->add_pending(*this));
  if (!std::exchange(is_in_owners_list_, true)) issuer.requests.push_back(this);
  return {};
}

[[gnu::noinline]] bool Request::hand_over(Issuer& issuer, int reason) {
  if (listener_) listener_->cancel();
  return Workers::take(issuer, *this, reason == kWaitsForDisk);
}

void Request::give_to(Issuer& worker) {
  if (std::exchange(is_in_owners_list_, false)) owner().requests.remove(this);
  may_wait_.store(true);
  owner_.store(&worker);
  worker.deliver(*this);
}

// The request may be gone once its owner has it.
u8 Request::raise(u8 reason) {
  u8 old = state_.fetch_or(reason | kBusy);
  if (!(old & kBusy)) {
    context_->deliver(*this);
  } else if (may_wait_.load()) {
    owner().interrupt();
  }
  return old;
}

// Time-outs.

Nanoseconds Request::next_alarm() const {
  const Request* limit = time_limit();
  return std::min(deadline.monotonic(), limit ? limit->deadline.monotonic() : kForever);
}

void Request::start_timer() {
  if (!has_begun_) return;
  Timer::cancel();
  Nanoseconds alarm = next_alarm();
  if (alarm != kForever) start(std::min(alarm, monotonic_now() + kWallClockCheck));
}

Nanoseconds Request::fire(Nanoseconds now) {
  Nanoseconds alarm = next_alarm();
  if (alarm > now) return std::min(alarm, now + kWallClockCheck);
  wake();
  return kForever;
}

// A request gets one attempt, however short its time.
bool Request::has_run_out_of_time() const {
  const Request* limit = time_limit();
  return limit && has_begun_ && limit->deadline.monotonic() <= monotonic_now();
}

// Ending.

bool Request::report_and_go_on(long result) {
  if (!current_task().deferred_writes.flush()) return false;
  if (!context_->report(*this, result, completion_flags | IORING_CQE_F_MORE)) return false;
  completion_flags = 0;
  return true;
}

// After this nothing can wake it.
void Request::stop_waiting() {
  if (listener_) listener_->cancel();
  Timer::cancel();
  if (serial || was_held_) context_->remove_pending(*this);
  if (is_in_owners_list_) owner().requests.remove(this);
}

// The file is let go first, so that a program that sees the completion can close it for good.
void Request::report(long result, bool has_failed) {
  file = nullptr;
  if (has_failed || !(entry.flags & IOSQE_CQE_SKIP_SUCCESS))
    context_->report(*this, result, completion_flags);
}

[[gnu::noinline]] void Request::abandon_rest(bool silently) {
  for (Pacer pacer(64); Request* rest = next; pacer.step()) {
    next = rest->next;
    if (!silently) rest->report(-(rest->refusal ?: ECANCELED), true);
    delete rest;
  }
}

// Frees the request, and gives the next of its chain, if that is to run.
Request* Request::finish(Issuer& issuer, long result) {
  stop_waiting();
  bool has_failed = verdict == Verdict::kByResult ? result < 0 : verdict == Verdict::kFailure;
  bool is_quiet = has_failed && entry.flags & IOSQE_CQE_SKIP_SUCCESS;
  bool has_timed_out = result == -ECANCELED && has_run_out_of_time();
  report(result, has_failed);

  if (Request* limit = has_begun_ ? time_limit() : nullptr) {
    next = limit->next;
    limit->report(has_timed_out ? -ETIME : -ECANCELED, false);
    delete limit;
  }
  if (refusal || (has_failed && !(entry.flags & IOSQE_IO_HARDLINK))) abandon_rest(is_quiet);
  Request* successor = next;
  if (successor) {
    successor->owner_.store(&issuer, relaxed);
  } else {
    context_->end_chain();
  }
  delete this;
  return successor;
}

}  // namespace uring
