// Operations that make sockets, and make and end connections.
#include "kernel/net/socket/socket_calls.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/transfers.hh"

namespace uring {

namespace {

Result<> check_descriptor_flags(const Request& request, int flags) {
  return request.entry.file_index && flags & SOCK_CLOEXEC ? Error(EINVAL) : Result<>();
}

Result<> check_socket(Task&, Request& request) {
  return check_descriptor_flags(request, static_cast<int>(request.entry.off));
}

Result<long> create(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  const int type = static_cast<int>(entry.off);
  return request.install(task, type, [&] {
    return SocketFamily::create(entry.fd, type, static_cast<int>(entry.len));
  });
}

Result<> check_accept(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  if (entry.ioprio & ~IORING_ACCEPT_MULTISHOT || entry.accept_flags & ~kAcceptFlags)
    return Error(EINVAL);
  if (entry.ioprio && entry.file_index && entry.file_index != IORING_FILE_INDEX_ALLOC)
    return Error(EINVAL);
  request.events = kInputReady;
  return check_descriptor_flags(request, static_cast<int>(entry.accept_flags));
}

Result<long> accept(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  Socket& listener = *TRY(socket_of(request));
  const int flags = static_cast<int>(entry.accept_flags);
  auto attempt = [&] {
    return request.install(task, flags, [&] {
      return accept_from(listener, flags, {UserOut<u8>(entry.addr), UserInOut<int>(entry.addr2)});
    });
  };
  Result<long> accepted = request.may_wait() ? attempt() : task.issuer->without_waiting(attempt);
  if (accepted.error() == EAGAIN || accepted.error() == kWaitsForOthers) return Error(kNotReady);
  bool goes_on = accepted && entry.ioprio && request.report_and_go_on(*accepted);
  return goes_on ? Error(kHasMore) : accepted;
}

Result<> keep_address(Task&, Request& request) {
  *TRY(request.keep<SocketAddress>()) =
      TRY(SocketAddress::load(UserIn<u8>(request.entry.addr), static_cast<int>(request.entry.off)));
  request.events = kOutputReady;
  return {};
}

// A later attempt learns how the first one ended. No event tells of room at a Unix listener.
Result<long> connect(Task& task, Request& request) {
  Socket& socket = *TRY(socket_of(request));
  auto attempt = [&] { return zero_or_error(socket.connect(request.kept<SocketAddress>())); };
  if (request.may_wait()) return attempt();
  Result<long> made = task.issuer->without_waiting(attempt);
  int error = made.error();
  bool is_under_way = error == EINPROGRESS || (error == EALREADY && request.is_listening()) ||
                      (error == kWaitsForOthers && socket.family() != AF_UNIX);
  return is_under_way ? Error(kNotReady) : made;
}

Result<long> bind_to_address(Task&, Request& request) {
  return zero_or_error(TRY(socket_of(request))->bind(request.kept<SocketAddress>()));
}
Result<long> start_listening(Task&, Request& request) {
  return zero_or_error(listen_on(*TRY(socket_of(request)), request.entry.len));
}
Result<long> shut_down(Task&, Request& request) {
  return zero_or_error(shut_down_as(*TRY(socket_of(request)), static_cast<int>(request.entry.len)));
}

constexpr u8 kAddressed = kAddress | kOffset;
const Operation socket(IORING_OP_SOCKET, {0, kOffset | kLength | kFileIndex, check_socket, create});
const Operation accept4(IORING_OP_ACCEPT, {kNeedsFile, kAddressed | kPriority | kFlags | kFileIndex,
                                           check_accept, accept});
const Operation connecting(IORING_OP_CONNECT, {kNeedsFile, kAddressed, keep_address, connect});
const Operation bind(kOpBind, {kNeedsFile, kAddressed, keep_address, bind_to_address});
const Operation listen(kOpListen, {kNeedsFile, kLength, nullptr, start_listening});
const Operation shutdown(IORING_OP_SHUTDOWN, {kNeedsFile, kLength, nullptr, shut_down});

}  // namespace

}  // namespace uring
