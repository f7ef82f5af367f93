// Operations that only wait, for events or for a time, and those that change or cancel others.
#include <linux/eventpoll.h>

#include "kernel/ipc/poll/poll.hh"
#include "kernel/uring/ring.hh"

namespace uring {

namespace {

// Changes the first pending request that passes the test, and wakes it. change() runs under the
// context's lock.
Result<long> update(Request& updater, std::optional<u64> data, auto test, auto change) {
  bool has_found = false;
  updater.context().for_each_pending(data, [&](Request& request) {
    if (request.is_cancelled() || !test(request)) return true;
    change(request);
    request.wake();
    return !(has_found = true);
  });
  return has_found ? Result<long>(0) : Error(ENOENT);
}

// Polling.

u32 events_of(const io_uring_sqe& entry) { return (entry.poll32_events & 0xffff) | POLLRDHUP; }

Result<> prepare_poll(Task&, Request& request) {
  request.events = events_of(request.entry);
  return request.entry.len & ~IORING_POLL_ADD_MULTI ? Error(EINVAL) : Result<>();
}

// A file that is always ready has nothing more to tell.
Result<long> poll(Task&, Request& request) {
  u32 events = request.listen();
  if (!request.is_listening()) return events ? Result<long>(events) : Error(EINVAL);
  bool is_multishot = request.entry.len && !(request.entry.poll32_events & EPOLLONESHOT);
  if (events && !(is_multishot && request.report_and_go_on(events))) return events;
  return Error(kParked);
}

constexpr u32 kPollUpdates = IORING_POLL_UPDATE_EVENTS | IORING_POLL_UPDATE_USER_DATA;

Result<> check_poll_change(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  bool is_wrong = entry.len & ~(kPollUpdates | IORING_POLL_ADD_MULTI) ||
                  entry.len == IORING_POLL_ADD_MULTI ||
                  (entry.off && !(entry.len & IORING_POLL_UPDATE_USER_DATA)) ||
                  (entry.poll32_events && !(entry.len & IORING_POLL_UPDATE_EVENTS));
  return is_wrong ? Error(EINVAL) : Result<>();
}

Result<long> change_poll(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  if (!entry.len)
    return request.context().cancel({.data = entry.addr, .opcode = IORING_OP_POLL_ADD});
  auto is_poll = [](Request& other) { return other.entry.opcode == IORING_OP_POLL_ADD; };
  return update(request, entry.addr, is_poll, [&](Request& other) {
    if (entry.len & IORING_POLL_UPDATE_EVENTS) other.events = events_of(entry);
    if (entry.len & IORING_POLL_UPDATE_USER_DATA)
      other.context().change_user_data(other, entry.off);
  });
}

const Operation poll_add(IORING_OP_POLL_ADD, {kNeedsFile, kLength | kFlags, prepare_poll, poll});
const Operation poll_remove(IORING_OP_POLL_REMOVE, {0, kAddress | kOffset | kLength | kFlags,
                                                    check_poll_change, change_poll});

// Time-outs. The machine is never suspended, so the clock since boot is the monotonic one.

using Countdown = CompletionQueue::Countdown;

Result<> prepare_timeout(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  const u32 flags = entry.timeout_flags, clock = flags & IORING_TIMEOUT_CLOCK_MASK;
  if (flags & ~(IORING_TIMEOUT_ABS | IORING_TIMEOUT_CLOCK_MASK | IORING_TIMEOUT_ETIME_SUCCESS) ||
      clock == IORING_TIMEOUT_CLOCK_MASK || entry.len != 1) {
    return Error(EINVAL);
  }
  request.deadline.when = TRY(load_duration(entry.addr));
  request.deadline.is_relative = !(flags & IORING_TIMEOUT_ABS);
  request.deadline.on_wall = flags & IORING_TIMEOUT_ABS && clock == IORING_TIMEOUT_REALTIME;
  if (static_cast<u32>(entry.off)) TRY(request.keep<Countdown>());
  return {};
}

Result<long> time_out(Task&, Request& request) {
  if (auto count = static_cast<u32>(request.entry.off)) {
    auto& countdown = request.kept<Countdown>();
    if (!countdown.has_started()) countdown.start(request.ring().completions, request, count);
    if (countdown.is_over()) return 0;
  }
  if (monotonic_now() < request.deadline.monotonic()) return Error(kParked);
  if (request.entry.timeout_flags & IORING_TIMEOUT_ETIME_SUCCESS)
    request.verdict = Request::Verdict::kSuccess;
  return Error(ETIME);
}

// The request before it does its work, unless that could not begin.
Result<long> outlive_target(Task&, Request&) { return Error(ECANCELED); }

Result<> prepare_timeout_change(Task&, Request& request) {
  const u32 flags = request.entry.timeout_flags;
  if (request.entry.flags & IOSQE_FIXED_FILE) return Error(EINVAL);
  if (!(flags & IORING_TIMEOUT_UPDATE_MASK)) return flags ? Error(EINVAL) : Result<>();
  if (flags & ~(IORING_TIMEOUT_UPDATE_MASK | IORING_TIMEOUT_ABS)) return Error(EINVAL);
  *TRY(request.keep<Nanoseconds>()) = TRY(load_duration(request.entry.addr2));
  return {};
}

Result<long> change_timeout(Task&, Request& request) {
  const u32 flags = request.entry.timeout_flags;
  const u64 data = request.entry.addr;
  if (!(flags & IORING_TIMEOUT_UPDATE))
    return request.context().cancel({.data = data, .opcode = IORING_OP_TIMEOUT});

  auto move_deadline = [&](Request& timeout) {
    Nanoseconds now = timeout.deadline.on_wall ? wall_clock_now() : monotonic_now();
    timeout.deadline.when =
        later_by(flags & IORING_TIMEOUT_ABS ? 0 : now, request.kept<Nanoseconds>());
  };
  if (!(flags & IORING_LINK_TIMEOUT_UPDATE)) {
    auto is_timeout = [](Request& other) { return other.entry.opcode == IORING_OP_TIMEOUT; };
    return update(request, data, is_timeout, move_deadline);
  }
  auto is_limited = [&](Request& other) {
    return other.time_limit() && other.time_limit()->entry.user_data == data;
  };
  return update(request, std::nullopt, is_limited,
                [&](Request& other) { move_deadline(*other.time_limit()); });
}

constexpr u8 kTime = kAddress | kLength | kFlags;
const Operation timeout(IORING_OP_TIMEOUT, {0, kTime | kOffset, prepare_timeout, time_out});
const Operation link_timeout(IORING_OP_LINK_TIMEOUT, {0, kTime, prepare_timeout, outlive_target});
const Operation timeout_remove(IORING_OP_TIMEOUT_REMOVE, {0, kAddress | kOffset | kFlags,
                                                          prepare_timeout_change, change_timeout});

// Cancelling.

Result<> check_cancellation(Task&, Request& request) {
  return check_cancel_flags(request.entry.cancel_flags);
}

[[gnu::flatten]] Result<long> cancel(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  u32 flags =
      entry.cancel_flags | (entry.flags & IOSQE_FIXED_FILE ? IORING_ASYNC_CANCEL_FD_FIXED : 0);
  auto selection =
      TRY(select_to_cancel(task, request.ring(), flags, entry.addr, entry.fd, entry.len));
  selection.except = &request;
  return request.context().cancel(selection);
}

const Operation async_cancel(IORING_OP_ASYNC_CANCEL,
                             {0, kAddress | kLength | kFlags, check_cancellation, cancel});

}  // namespace

Result<> check_cancel_flags(u32 flags) {
  constexpr u32 kKnown = (kCancelByOpcode << 1) - 1;
  bool contradicts =
      flags & IORING_ASYNC_CANCEL_ANY && flags & (IORING_ASYNC_CANCEL_FD | kCancelByOpcode);
  return flags & ~kKnown || contradicts ? Error(EINVAL) : Result<>();
}

Result<IoContext::Selection> select_to_cancel(Task& task, Ring& ring, u32 flags, u64 data, int fd,
                                              u8 opcode) {
  constexpr u32 kOtherKeys = IORING_ASYNC_CANCEL_FD | kCancelByOpcode;
  IoContext::Selection selection;
  selection.takes_all = flags & (IORING_ASYNC_CANCEL_ALL | IORING_ASYNC_CANCEL_ANY);
  if (flags & IORING_ASYNC_CANCEL_ANY) return selection;
  if (flags & kCancelByUserData || !(flags & kOtherKeys)) selection.data = data;
  if (flags & kCancelByOpcode) selection.opcode = opcode;
  if (Ref<Refcounted> kept; flags & IORING_ASYNC_CANCEL_FD) {
    selection.file = flags & IORING_ASYNC_CANCEL_FD_FIXED
                         ? TRY(ring.registered_file(fd, kept)).get()
                         : TRY(task.fds().get(fd)).get();
  }
  return selection;
}

}  // namespace uring
