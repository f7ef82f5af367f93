// Unix stream sockets.
#include "kernel/net/socket/stream_socket.hh"
#include "kernel/net/unix/unix_socket.hh"

namespace {

class UnixStreamSocket final : public StreamSocket<UnixSocket, UnixStreamSock>,
                               public SlabAllocated<UnixStreamSocket> {
 public:
  UnixStreamSocket(const Parameters& parameters, Ref<UnixStreamSock> sock)
      : StreamSocket(parameters, std::move(sock)) {}

 private:
  Result<Ref<UnixSocket>> create_for(UnixSock& accepted, int flags) const override {
    return make_ref<UnixStreamSocket>(parameters(flags),
                                      Ref(static_cast<UnixStreamSock&>(accepted)));
  }

  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  Result<size_t> receive_slowly(IoBuffer& to, IncomingMessage& message) override;

  u32 unread() const override { return sock().stream.size(); }
  u32 unsent() const override {
    Borrowed<UnixStreamSock> peer = sock().peer();
    return peer ? peer->stream.size() : 0;
  }
  // Unlike TCP's, an urgent byte alone counts as input.
  u32 input_events() const override {
    return sock().stream.events() | (sock().stream.has_urgent_byte() ? kInputReady : 0);
  }
  bool peer_has_room() override {
    Borrowed<UnixStreamSock> peer = sock().peer();
    return !peer || peer->stream.is_half_empty();
  }

  void options_changed() override {
    StreamSocket::options_changed();
    Borrowed<UnixStreamSock> peer = sock().peer();
    if (!peer) return;
    peer->stream.set_capacity(options_.send_buffer);
    sock().writable.wake_all(kOutputReady);
  }
};

// The fast paths are flattened, and these two stay out of them.
[[gnu::noinline]] Result<size_t> UnixStreamSocket::transmit(IoBuffer& from,
                                                            const OutgoingMessage& message) {
  Borrowed<UnixStreamSock> peer = sock().peer();
  UnixAncillary ancillary;
  TRY(ancillary.parse(message));
  if (message.flags & MSG_OOB && !from.remaining()) return Error(EOPNOTSUPP);
  if (message.has_address()) return Error(peer ? EISCONN : EOPNOTSUPP);
  if (!peer) return Error(ENOTCONN);
  TRY(ancillary.address(sock(), *peer));
  Blocking blocking(*this, from, options_.send_timeout);
  return peer->stream.send(sock(), from, message.flags, ancillary, blocking);
}

[[gnu::noinline]] Result<size_t> UnixStreamSocket::receive_slowly(IoBuffer& to,
                                                                  IncomingMessage& message) {
  Borrowed<UnixStreamSock> peer = sock().peer();
  if (!peer) return Error(EINVAL);
  message.flags &= ~MSG_TRUNC;  // only TCP discards
  if (message.flags & MSG_OOB) return sock().stream.receive_urgent(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  return sock().stream.receive(*peer, to, message, receive_target(to, message), blocking);
}

}  // namespace

Result<Ref<Socket>> create_unix_stream_socket(const Socket::Parameters& parameters) {
  return make_ref<UnixStreamSocket>(parameters, TRY(UnixStreamSock::create()));
}
