// Sending and receiving on Unix datagram and sequenced-packet sockets.
#include "kernel/net/unix/unix_socket.hh"

namespace {
constexpr u32 kSendBufferOverhead = 32;  // as on Linux
}

// A datagram socket that is connected hears only from its peer.
Result<> UnixMessageSocket::check_welcome(UnixPort& target) {
  if (!port_->is_datagram()) return {};
  if (target.state == UnixPort::State::kClosed) {
    if (port_->peer().get() == &target) change_peer(nullptr);
    return Error(ECONNREFUSED);
  }
  Borrowed<Port> welcome = target.peer();
  if (welcome && welcome.get() != port_.get()) return Error(EPERM);
  return {};
}

// What the old peer sent is thrown away, and it hears of that.
void UnixMessageSocket::change_peer(Ref<UnixPort> peer) {
  UnixPort* old = port_->unix_peer();
  if (old && old != peer.get() && !port_->mailbox.empty()) {
    port_->mailbox.discard_all();
    if (partner()) old->report(ECONNRESET);
  }
  port_->set_peer(std::move(peer));
  options_changed();
  port_->writable.wake_all(kOutputReady);
}

Result<> UnixMessageSocket::connect(const SocketAddress& address) {
  if (!port_->is_datagram()) return UnixSocket::connect(address);
  Ref<UnixPort> target;
  if (address.family() != AF_UNSPEC) {
    TRY(UnixPort::check_address(address));
    if (port_->wants_credentials) TRY(port_->bind_automatically());
    target = Ref<UnixPort>::upgrade(TRY(UnixPort::find(address, type())));
    if (!target) return Error(ECONNREFUSED);
    TRY(check_welcome(*target));
  }
  change_peer(std::move(target));
  return {};
}

// `held` keeps the target, if the call has had to wait.
[[gnu::always_inline]] inline Result<> UnixMessageSocket::await_room(UnixPort& target,
                                                                     Ref<UnixPort>& held,
                                                                     Blocking& blocking) {
  auto is_broken = [&] { return port_->send_shut || target.receive_shut; };
  for (;;) {
    TRY(check_welcome(target));
    if (is_broken()) return Error(EPIPE);
    if (target.mailbox.has_room()) return {};
    if (!(held = Ref<UnixPort>::upgrade(&target))) return Error(ECONNREFUSED);
    if (port_->unix_peer() == &target) relay_from(&target);
    if (target.mailbox.has_room()) return {};
    TRY(blocking.until(target.mailbox.drained,
                       [&] { return is_broken() || target.mailbox.has_room(); }));
  }
}

// The checks come in Linux's order.
Result<size_t> UnixMessageSocket::transmit(IoBuffer& from, const Outgoing& message) {
  UnixPort& port = *port_;
  if (!port.is_datagram()) {
    if (int error = port.take_error()) return Error(error);
    if (!port.peer()) return Error(ENOTCONN);
  }
  OwnedParcel parcel;
  if (!message.control.empty()) TRY(parcel.pack(message));
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  bool is_addressed = port.is_datagram() && message.has_address();
  if (is_addressed) TRY(UnixPort::check_address(*message.to));
  if (!is_addressed && !port.peer()) return Error(ENOTCONN);
  Blocking blocking(*this, from, options_.send_timeout);
  if (port.wants_credentials && port.name().empty()) {
    TRY(blocking.pause());
    TRY(port.bind_automatically());
  }
  if (from.remaining() > options_.send_buffer - kSendBufferOverhead) return Error(EMSGSIZE);
  if (int error = port.take_error()) return Error(error);
  if (port.send_shut) return Error(EPIPE);

  // The caller's cursor stays where it is unless the datagram is sent.
  Datagram* datagram = TRY(Datagram::create(port.name(), from.remaining()));
  AtExit discard([&] { delete datagram; });
  TRY(IoBuffer(from).get(datagram->payload().data(), from.remaining()));
  UnixPort* target =
      is_addressed ? TRY(UnixPort::find(*message.to, type())).get() : port.unix_peer();
  if (!target) return Error(ENOTCONN);
  TRY(address(parcel, *target));
  Ref<UnixPort> held;
  TRY(await_room(*target, held, blocking));

  discard.dismiss();
  datagram->parcel = parcel.leak();
  target->deliver(datagram);
  from.skip(from.remaining());
  return from.done();
}

Result<size_t> UnixMessageSocket::receive(IoBuffer& to, Incoming& message) {
  if (!port_->is_datagram() && !port_->peer()) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  Blocking blocking(*this, to, options_.receive_timeout);
  return port_->receive_datagram(to, message, blocking);
}

bool UnixMessageSocket::peer_has_room(UnixPort& peer) {
  if (peer.mailbox.has_room()) return true;
  relay_from(&peer);
  return peer.mailbox.has_room();
}

void UnixMessageSocket::relay_from(UnixPort* peer) {
  if (relayed_.get() == peer) return;
  Holding holding(relay_lock_);
  if (relayed_) relayed_->mailbox.drained.remove(*this);
  relayed_ = Ref<UnixPort>::upgrade(peer);
  if (relayed_) relayed_->mailbox.drained.add(*this);
}

bool UnixMessageSocket::notify(u32 events) {
  port_->writable.wake_all(events);
  return false;
}
