// Sending and receiving.
#include "kernel/net/socket/socket_calls.hh"
#include "kernel/uring/ring.hh"
#include "kernel/uring/transfers.hh"

namespace uring {

namespace {

int flags_of(const Request& request) { return static_cast<int>(request.entry.msg_flags); }
bool is_multishot(const Request& request) { return request.entry.ioprio & IORING_RECV_MULTISHOT; }

// IORING_RECVSEND_POLL_FIRST: the first attempt waits until the socket says that it is ready.
bool should_poll_first(Request& request) {
  return request.entry.ioprio & IORING_RECVSEND_POLL_FIRST && !request.is_listening() &&
         !(flags_of(request) & MSG_DONTWAIT) && !request.may_wait() && !request.listen() &&
         request.is_listening();
}

// Calls move(IoBuffer&) for what is left of the buffer. With MSG_WAITALL, a stream goes on until
// nothing is.
Result<long> move_rest(Request& request, Socket& socket, auto move) {
  const bool gives_up = flags_of(request) & MSG_DONTWAIT,
             wants_all = flags_of(request) & MSG_WAITALL;
  IoBuffer rest = request.buffer.rest();
  rest.dont_wait = gives_up || !request.may_wait();
  Result<size_t> size = move(rest);
  if (size.error() == EAGAIN && !gives_up) return Error(kNotReady);
  if (!size && !request.moved) return size;

  const size_t before = request.moved;
  request.note_moved(size ? rest.done() : 0);
  if (wants_all && request.buffer.remaining()) {
    bool may_have_more = socket.sock().type == SOCK_STREAM && !(flags_of(request) & MSG_PEEK);
    if (size && *size > 0 && may_have_more && !gives_up) return Error(kHasMore);
    request.verdict = Request::Verdict::kFailure;
  }
  return before + (size ? *size : 0);
}

// Sending.

Result<> check_sending(Request& request) {
  request.events = kOutputReady;
  return request.entry.ioprio & ~IORING_RECVSEND_POLL_FIRST ? Error(EINVAL) : Result<>();
}

Result<> prepare_send(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  TRY(check_sending(request));
  if (entry.file_index != entry.addr_len) return Error(EINVAL);
  request.buffer = TRY(IoBuffer::of_user(entry.addr, entry.len));
  if (!entry.addr2) return {};
  *TRY(request.keep<SocketAddress>()) =
      TRY(SocketAddress::load(UserIn<u8>(entry.addr2), entry.addr_len));
  return {};
}

Result<> prepare_sendmsg(Task&, Request& request) {
  TRY(check_sending(request));
  msghdr header = TRY(UserIn<msghdr>(request.entry.addr).load());
  request.buffer = TRY(TRY(request.keep<LoadedMessage>())->load(header, flags_of(request)));
  return {};
}

Result<long> send(Task&, Request& request) {
  Socket& socket = *TRY(socket_of(request));
  if (should_poll_first(request)) return Error(kParked);
  OutgoingMessage message;
  if (request.entry.opcode == IORING_OP_SENDMSG) {
    message = request.kept<LoadedMessage>().message;
    if (request.moved) message.control = {};
  } else if (request.entry.addr2) {
    message.to = &request.kept<SocketAddress>();
  }
  message.flags = flags_of(request) | MSG_NOSIGNAL;
  return move_rest(request, socket, [&](IoBuffer& from) { return socket.send(from, message); });
}

// Receiving.

struct Receiver {
  msghdr header;
  IoVectors vectors;
};

Result<> check_receiving(Request& request) {
  const io_uring_sqe& entry = request.entry;
  request.events = flags_of(request) & MSG_ERRQUEUE ? POLLERR : kInputReady | POLLPRI;
  if (entry.ioprio & ~(IORING_RECVSEND_POLL_FIRST | IORING_RECV_MULTISHOT)) return Error(EINVAL);
  bool can_repeat = entry.flags & IOSQE_BUFFER_SELECT && !(flags_of(request) & MSG_WAITALL);
  return is_multishot(request) && !can_repeat ? Error(EINVAL) : Result<>();
}

Result<> prepare_recv(Task&, Request& request) {
  TRY(check_receiving(request));
  if (is_multishot(request) && request.entry.len) return Error(EINVAL);
  if (request.entry.flags & IOSQE_BUFFER_SELECT) return {};
  request.buffer = TRY(IoBuffer::of_user(request.entry.addr, request.entry.len));
  return {};
}

Result<> prepare_recvmsg(Task&, Request& request) {
  TRY(check_receiving(request));
  auto& [header, vectors] = *TRY(request.keep<Receiver>());
  header = TRY(UserIn<msghdr>(request.entry.addr).load());
  TRY(check_header_to_receive(header));
  if (is_multishot(request) && (header.msg_namelen < 0 || header.msg_controllen > INT32_MAX))
    return Error(EOVERFLOW);
  request.entry.len = 0;
  if (request.entry.flags & IOSQE_BUFFER_SELECT && header.msg_iovlen == 0) return {};
  u64 address = reinterpret_cast<u64>(header.msg_iov);
  size_t most = TRY(load_vectors(request, vectors, address, header.msg_iovlen));
  request.entry.len = std::min(most, IoBuffer::kMaxTransfer);
  return {};
}

// A multishot recvmsg lays out each buffer as a summary, then the room that the header gives for an
// address and for control messages, and then the bytes. It notes whether there were any.
[[gnu::noinline]] Result<size_t> receive_with_summary(Socket& socket, const msghdr& header,
                                                      int flags, IoBuffer& to, bool& is_empty) {
  const u64 summary = to.address(), name = summary + sizeof(io_uring_recvmsg_out);
  const u64 control = name + header.msg_namelen, payload = control + header.msg_controllen;
  if (payload - summary > to.remaining()) return Error(EFAULT);
  UserInOut<io_uring_recvmsg_out> out(summary);
  TRY(out.store({.namelen = static_cast<u32>(header.msg_namelen)}));
  TRY(current_task().deferred_writes.flush());

  IncomingMessage message = {
      .flags = flags,
      .from = {UserOut<u8>(header.msg_namelen ? name : 0), UserInOut<int>(summary)},
      .control = UserOut<u8>(control),
      .control_room = header.msg_controllen};
  to.skip(payload - summary);
  IoBuffer bytes = to.rest();
  bytes.dont_wait = to.dont_wait;
  u32 size = TRY(socket.receive(bytes, message));
  to.skip(bytes.done());
  is_empty = size == 0;
  if (message.from) TRY(message.from.finish());
  const u32 rest[] = {static_cast<u32>(message.control.address() - control), size,
                      static_cast<u32>(message.result_flags)};
  TRY(UserOut<u32>(summary + offsetof(io_uring_recvmsg_out, controllen)).write(rest, 3));
  return to.done();
}

Result<long> receive(Task&, Request& request) {
  Socket& socket = *TRY(socket_of(request));
  if (should_poll_first(request)) return Error(kParked);
  const int flags = flags_of(request);
  bool is_empty = false;
  auto take = [&](IoBuffer& to) -> Result<size_t> {
    if (request.entry.opcode == IORING_OP_RECV) {
      IncomingMessage message = {.flags = flags};
      return socket.receive(to, message);
    }
    const msghdr& header = request.kept<Receiver>().header;
    if (is_multishot(request)) return receive_with_summary(socket, header, flags, to, is_empty);
    return receive_message(socket, header, request.entry.addr, to, flags);
  };
  long size = TRY(request.ring().buffer_groups.with_buffer(
      request, request.entry.len, [&] { return move_rest(request, socket, take); }));
  request.completion_flags |= flags_after_receiving(socket, request.buffer);
  if (!is_multishot(request) || size == 0 || is_empty || !request.report_and_go_on(size))
    return size;
  request.moved = 0;
  return Error(kHasMore);
}

constexpr u8 kMessage = kPriority | kAddress | kLength | kFlags | kBufferIndex;
const Operation send_bytes(IORING_OP_SEND, {kNeedsFile, kAnyFields, prepare_send, send});
const Operation sendmsg(IORING_OP_SENDMSG, {kNeedsFile, kMessage, prepare_sendmsg, send});
const Operation recv(IORING_OP_RECV,
                     {kNeedsFile | kSelectsBuffers, kMessage, prepare_recv, receive});
const Operation recvmsg(IORING_OP_RECVMSG,
                        {kNeedsFile | kSelectsBuffers, kMessage, prepare_recvmsg, receive});

}  // namespace

}  // namespace uring
