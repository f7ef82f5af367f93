// Sending and receiving on Unix datagram and sequenced-packet sockets.
#include "kernel/net/unix/unix_socket.hh"

namespace {
constexpr u32 kSendBufferOverhead = 32;  // as on Linux
}

// A datagram socket that is connected hears only from its peer.
Result<> UnixDatagramSocket::check_may_send(UnixSock& target) {
  if (!sock_->is_datagram()) return {};
  if (target.state == UnixSock::State::kClosed) {
    if (sock_->peer().get() == &target) change_peer(nullptr);
    return Error(ECONNREFUSED);
  }
  Borrowed<Sock> welcome = target.peer();
  if (welcome && welcome.get() != sock_.get()) return Error(EPERM);
  return {};
}

// What the old peer sent is thrown away, and it hears of that.
void UnixDatagramSocket::change_peer(Ref<UnixSock> peer) {
  UnixSock* old = sock_->unix_peer();
  if (old && old != peer.get() && !sock_->datagrams.empty()) {
    sock_->datagrams.discard_all();
    if (partner()) old->report(ECONNRESET);
  }
  sock_->set_peer(std::move(peer));
  options_changed();
  sock_->writable.wake_all(kOutputReady);
}

Result<> UnixDatagramSocket::connect(const SocketAddress& address) {
  if (!sock_->is_datagram()) return UnixSocket::connect(address);
  Ref<UnixSock> target;
  if (address.family() != AF_UNSPEC) {
    TRY(UnixSock::check_address(address));
    if (sock_->wants_credentials) TRY(sock_->bind_automatically());
    target = Ref<UnixSock>::upgrade(TRY(UnixSock::find(address, type())));
    if (!target) return Error(ECONNREFUSED);
    TRY(check_may_send(*target));
  }
  change_peer(std::move(target));
  return {};
}

// `held` keeps the target, if the call has had to wait.
[[gnu::always_inline]] inline Result<> UnixDatagramSocket::await_room(UnixSock& target,
                                                                      Ref<UnixSock>& held,
                                                                      Blocking& blocking) {
  auto is_broken = [&] { return sock_->send_shut || target.receive_shut; };
  for (;;) {
    TRY(check_may_send(target));
    if (is_broken()) return Error(EPIPE);
    if (target.datagrams.has_room()) return {};
    if (!(held = Ref<UnixSock>::upgrade(&target))) return Error(ECONNREFUSED);
    if (sock_->unix_peer() == &target) relay_from(&target);
    if (target.datagrams.has_room()) return {};
    TRY(blocking.until(target.datagrams.drained,
                       [&] { return is_broken() || target.datagrams.has_room(); }));
  }
}

// The checks come in Linux's order.
Result<size_t> UnixDatagramSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  UnixSock& sock = *sock_;
  if (!sock.is_datagram()) {
    if (int error = sock.take_error()) return Error(error);
    if (!sock.peer()) return Error(ENOTCONN);
  }
  OwnedParcel parcel;
  if (!message.control.empty()) TRY(parcel.pack(message));
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  bool is_addressed = sock.is_datagram() && message.has_address();
  if (is_addressed) TRY(UnixSock::check_address(*message.to));
  if (!is_addressed && !sock.peer()) return Error(ENOTCONN);
  Blocking blocking(*this, from, options_.send_timeout);
  if (sock.wants_credentials && sock.name().empty()) {
    TRY(blocking.pause());
    TRY(sock.bind_automatically());
  }
  if (from.remaining() > options_.send_buffer - kSendBufferOverhead) return Error(EMSGSIZE);
  if (int error = sock.take_error()) return Error(error);
  if (sock.send_shut) return Error(EPIPE);

  // The caller's cursor stays where it is unless the datagram is sent.
  Datagram* datagram = TRY(Datagram::create(sock.name(), from.remaining()));
  AtExit discard([&] { delete datagram; });
  TRY(IoBuffer(from).get(datagram->payload().data(), from.remaining()));
  UnixSock* target =
      is_addressed ? TRY(UnixSock::find(*message.to, type())).get() : sock.unix_peer();
  if (!target) return Error(ENOTCONN);
  TRY(address(parcel, *target));
  Ref<UnixSock> held;
  TRY(await_room(*target, held, blocking));

  discard.dismiss();
  datagram->parcel = parcel.leak();
  target->deliver(datagram);
  from.skip(from.remaining());
  return from.done();
}

Result<size_t> UnixDatagramSocket::receive(IoBuffer& to, IncomingMessage& message) {
  if (!sock_->is_datagram() && !sock_->peer()) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  Blocking blocking(*this, to, options_.receive_timeout);
  return sock_->receive_datagram(to, message, blocking);
}

bool UnixDatagramSocket::peer_has_room(UnixSock& peer) {
  if (peer.datagrams.has_room()) return true;
  relay_from(&peer);
  return peer.datagrams.has_room();
}

void UnixDatagramSocket::relay_from(UnixSock* peer) {
  if (relayed_.get() == peer) return;
  Holding holding(relay_lock_);
  if (relayed_) relayed_->datagrams.drained.remove(*this);
  relayed_ = Ref<UnixSock>::upgrade(peer);
  if (relayed_) relayed_->datagrams.drained.add(*this);
}

bool UnixDatagramSocket::notify(u32 events) {
  sock_->writable.wake_all(events);
  return false;
}
