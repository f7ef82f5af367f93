// Sending and receiving on Unix datagram and sequenced-packet sockets.
#include "kernel/ipc/unix/unix_socket.hh"

namespace {
constexpr u32 kSendBufferOverhead = 32;  // as on Linux
}

// A datagram socket that is connected hears only from its peer.
Result<> UnixMessageSocket::check_welcome(UnixPort& target) {
  if (!port_->is_datagram()) return {};
  if (target.state == UnixPort::State::kClosed) {
    if (port_->peer().get() == &target) port_->set_peer(nullptr);
    return Error(ECONNREFUSED);
  }
  Borrowed<Port> welcome = target.peer();
  if (welcome && welcome.get() != port_.get()) return Error(EPERM);
  return {};
}

Result<> UnixMessageSocket::connect(const SocketAddress& address) {
  if (!port_->is_datagram()) return UnixSocket::connect(address);
  Ref<UnixPort> target;
  if (address.family() != AF_UNSPEC) {
    target = Ref<UnixPort>::upgrade(TRY(UnixPort::find(address, type())));
    if (!target) return Error(ECONNREFUSED);
    TRY(check_welcome(*target));
    if (port_->wants_credentials) TRY(port_->bind_automatically());
  }
  if (port_->peer() && port_->peer().get() != target.get()) port_->mailbox.discard_all();
  port_->set_peer(std::move(target));
  port_->writable.wake_all(kOutputReady);
  return {};
}

Result<Borrowed<UnixPort>> UnixMessageSocket::destination(const Outgoing& message) {
  if (message.to && port_->is_datagram()) return UnixPort::find(*message.to, type());
  if (UnixPort* peer = port_->unix_peer()) return Borrowed(peer);
  return Error(ENOTCONN);
}

Result<size_t> UnixMessageSocket::transmit(IoBuffer& from, const Outgoing& message) {
  UnixPort& port = *port_;
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  if (int error = port.take_error()) return Error(error);
  Blocking blocking(*this, from, options_.send_timeout);
  if (port.wants_credentials && port.name().empty()) {
    TRY(blocking.pause());
    TRY(port.bind_automatically());
  }
  UnixPort* target = TRY(destination(message)).get();
  if (from.remaining() > options_.send_buffer - kSendBufferOverhead) return Error(EMSGSIZE);
  OwnedParcel parcel;
  TRY(pack(parcel, message, *target));

  auto is_broken = [&] { return port.send_shut || target->receive_shut; };
  Ref<UnixPort> held;
  while (!is_broken() && !target->mailbox.has_room()) {
    if (!(held = Ref<UnixPort>::upgrade(target))) break;
    if (port.peer().get() == target) relay_from(target);
    if (target->mailbox.has_room()) break;
    TRY(blocking.until(target->mailbox.drained,
                       [&] { return is_broken() || target->mailbox.has_room(); }));
  }
  TRY(check_welcome(*target));
  if (is_broken()) return Error(EPIPE);

  Datagram* datagram = TRY(Datagram::create(port.name(), from.remaining()));
  if (!from.get(datagram->payload().data(), from.remaining())) {
    delete datagram;
    return Error(EFAULT);
  }
  datagram->parcel = parcel.leak();
  target->deliver(datagram);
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
