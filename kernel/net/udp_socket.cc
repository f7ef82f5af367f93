// UDP sockets. A sender never waits: a datagram that finds no room is lost.
#include "kernel/net/inet_socket.hh"

namespace {

using enum Port::State;
constexpr size_t kLargestPayload = 65507;

class UdpSocket final : public InetSocket, public SlabAllocated<UdpSocket> {
 public:
  UdpSocket(const Recipe& recipe, Ref<InetPort> port) : InetSocket(recipe, std::move(port)) {}

  Result<> connect(const SocketAddress& address) override {
    if (address.family() == AF_UNSPEC) {
      port_->state = kFresh;
      port_->remote = {};
      port_->local.address = port_->bound_address();
      return {};
    }
    Route way = TRY(permitted_route(TRY(parse(address))));
    port_->local.address = way.source;
    port_->remote = way.to;
    port_->state = kConnected;
    return {};
  }

  // As on Linux, this wakes waiters even when it fails.
  Result<> shut_down(bool receiving, bool sending) override {
    port_->shut(receiving, sending);
    return port_->state == kConnected ? Result<>() : Error(ENOTCONN);
  }

  Result<size_t> receive(IoBuffer& to, Incoming& message) override {
    if (message.flags & MSG_ERRQUEUE) return Error(EAGAIN);
    Blocking blocking(*this, to, options_.receive_timeout);
    if (family() == AF_INET6) return receive_envelope(to, message, blocking);
    return port_->receive_datagram(to, message, blocking);
  }

  u32 poll(Poller* poller) override {
    watch_both_ways(poller, port_->readable, port_->writable);
    return port_->input_events() | kOutputReady | POLLWRBAND;
  }

 private:
  Result<size_t> transmit(IoBuffer& from, const Outgoing& message) override;
  Result<size_t> receive_envelope(IoBuffer& to, Incoming& message, Blocking& blocking);
  Result<Route> permitted_route(Endpoint to);
  void closed() override { port_->close(Port::Close::kOrderly); }
  void options_changed() override {
    InetSocket::options_changed();
    port_->mailbox.set_capacity(options_.receive_buffer);
  }
};

Result<size_t> UdpSocket::receive_envelope(IoBuffer& to, Incoming& message, Blocking& blocking) {
  SocketAddress envelope;
  SocketAddress* from = std::exchange(message.from, &envelope);
  Result<size_t> size = port_->receive_datagram(to, message, blocking);
  message.from = from;
  if (!size || envelope.bytes().empty()) return size;
  TRY(port_->settings.ipv6.open(load_unaligned<ipv6::Envelope>(envelope.bytes().data()), message));
  return size;
}

// It also gives the socket a number, if it has none.
Result<InetSocket::Route> UdpSocket::permitted_route(Endpoint to) {
  Route way = TRY(route(to));
  if (to.address == INADDR_BROADCAST && !options_.is_on(SO_BROADCAST)) return Error(EACCES);
  if (port_->bound()) return way;
  Ref<File> held = TRY(hold());  // or the number could be claimed after closed()
  if (!port_->bind_if_unbound() && !port_->bound()) return Error(EAGAIN);
  return way;
}

Result<size_t> UdpSocket::transmit(IoBuffer& from, const Outgoing& message) {
  InetPort& port = *port_;
  if (from.remaining() > kLargestPayload) return Error(EMSGSIZE);
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  if (!message.to && port.state != kConnected) return Error(EDESTADDRREQ);
  Endpoint to = message.to ? TRY(parse(*message.to)) : port.remote;
  if (message.to && to.port == 0) return Error(EINVAL);
  Route way = TRY(permitted_route(to));
  if (int error = port.take_error()) return Error(error);
  if (port.send_shut) return Error(EPIPE);

  Endpoint source = {way.source, port.local.port};
  ipv6::Marks marks;
  if (way.source == kIpv6Loopback) marks = TRY(port.settings.ipv6.marks.amended_by(message));
  Borrowed<InetPort> target =
      way.local ? InetPort::find(SOCK_DGRAM, way.to, source, port.settings.is_lite) : nullptr;
  Datagram* datagram =
      TRY((target ? *target : port).create_datagram(source, from.remaining(), marks));
  AtExit discard([&] { delete datagram; });
  TRY(from.get(datagram->payload().data(), from.remaining()));

  if (!way.local) {
    TRY(uplink->send(port, way.to, datagram->payload()));
  } else if (target) {
    if (target->mailbox.has_room()) target->deliver(std::exchange(datagram, nullptr));
  } else {
    port.note_refusal(way.to);
  }
  return from.done();
}

}  // namespace

Result<Ref<Socket>> create_udp_socket(const Socket::Recipe& recipe) {
  return make_ref<UdpSocket>(recipe, TRY(Port::create<LocalPort>(SOCK_DGRAM)));
}
