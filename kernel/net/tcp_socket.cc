// TCP sockets. The peer of a connected port is another socket's port, or one of the uplink's.
#include <asm/byteorder.h>
#include <linux/tcp.h>

#include "kernel/ipc/socket/stream_socket.hh"
#include "kernel/net/inet_socket.hh"

namespace {

using enum Port::State;

// On this machine one buffer stands for the sender's and the receiver's. Linux's grow to this.
constexpr u32 kDefaultSendBuffer = 2626560, kLeastCapacity = 8 * kPageSize;
constexpr int kSegmentSize = Uplink::kMtu - 40;

class TcpSocket final : public StreamSocket<InetSocket>, public SlabAllocated<TcpSocket> {
 public:
  TcpSocket(const Recipe& recipe, Ref<InetPort> port) : StreamSocket(recipe, std::move(port)) {
    options_.send_buffer = kDefaultSendBuffer;
  }

  Result<> connect(const SocketAddress& address) override;
  Result<> listen(unsigned backlog) override;
  Result<Ref<Socket>> accept(int flags, SocketAddress& peer) override;
  Result<> shut_down(bool receiving, bool sending) override;
  Result<> get_option(int level, int name, OptionValue& value) override;
  Result<> set_option(int level, int name, const OptionValue& value) override;
  u32 poll(Poller* poller) override;

 private:
  Result<size_t> receive_slowly(IoBuffer& to, Incoming& message) override;
  Result<size_t> transmit(IoBuffer& from, const Outgoing& message) override;
  void options_changed() override;
  void closed() override;

  Result<> start_connecting(Endpoint to, Blocking& blocking);
  Result<> connect_locally(Blocking& blocking);
  Result<> await_outcome(Blocking& blocking) {
    auto is_settled = [&] { return port_->state != kConnecting; };
    return is_settled() ? Result<>() : blocking.until(port_->writable, is_settled);
  }
  // For a peek, which cannot take what there is and wait for the rest.
  Result<> await_bytes(size_t count, Blocking& blocking) {
    auto has_enough = [&] { return port_->stream.size() >= count || port_->receive_shut; };
    return has_enough() ? Result<>() : blocking.until(port_->readable, has_enough);
  }
  void size_buffer();
  int* number_for(int option);

  std::atomic<bool> attempting_ = false;  // connect() has yet to report how an attempt ended
  // Hints that lead to no delay here, kept for getsockopt.
  int corked_ = 0, defers_accept_ = 0, acknowledges_quickly_ = 1;
};

// Connecting.

Result<> TcpSocket::connect_locally(Blocking& blocking) {
  InetPort& port = *port_;
  auto listener = Ref<InetPort>::upgrade(InetPort::find(SOCK_STREAM, port.remote, port.local));
  if (!listener) return Error(ECONNREFUSED);
  return port.connect(*listener, TRY(LocalPort::spawn(*listener, port.remote, port.local)),
                      blocking);
}

Result<> TcpSocket::start_connecting(Endpoint to, Blocking& blocking) {
  InetPort& port = *port_;
  Route way = TRY(route(to));
  if (!port.bind_if_unbound()) return Error(EADDRNOTAVAIL);
  port.local.address = way.source;
  port.remote = way.to;
  port.error.store(0, relaxed);
  port.receive_shut.store(false, relaxed);
  port.send_shut.store(false, relaxed);

  Result<> connected = way.local ? connect_locally(blocking) : uplink->connect(port);
  size_buffer();
  if (connected.error() != ECONNREFUSED) return connected;
  port.fail_to_connect(ECONNREFUSED);
  return {};
}

Result<> TcpSocket::connect(const SocketAddress& address) {
  Endpoint to = TRY(parse(address));
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  bool is_new = !attempting_.exchange(true);
  if (is_new) {
    Result<> started = port_->state == kFresh ? start_connecting(to, blocking) : Error(EISCONN);
    if (!started) attempting_ = false;
    TRY(started);
    if (nonblocking()) return Error(EINPROGRESS);
  }

  Result<> waited = await_outcome(blocking);
  if (waited.error() == EAGAIN) return Error(is_new ? EINPROGRESS : EALREADY);
  TRY(waited);
  attempting_ = false;
  if (port_->state == kConnected) return {};
  int error = port_->take_error();
  port_->receive_shut = port_->send_shut = false;
  return Error(error ? error : ECONNABORTED);
}

// Linux's clients get past a full queue by trying again. Here a queue is simply never short.
Result<> TcpSocket::listen(unsigned) {
  if (port_->state != kFresh && port_->state != kListening) return Error(EINVAL);
  TRY(port_->bind_if_unbound());
  port_->receive_shut = port_->send_shut = false;
  return port_->listen_alone(SOMAXCONN);
}

Result<Ref<Socket>> TcpSocket::accept(int flags, SocketAddress& peer) {
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto port = Ref<InetPort>::adopt(static_cast<InetPort*>(TRY(port_->accept(blocking)).leak()));
  port->describe(port->remote, peer);
  Result<Ref<TcpSocket>> socket = make_ref<TcpSocket>(recipe(flags), port);
  if (socket) {
    (*socket)->options_ = options_;
    (*socket)->size_buffer();
    port->wants_urgent_inline = port_->wants_urgent_inline;
  } else {
    port->close(Port::Close::kAbrupt);
  }
  return socket;
}

Result<> TcpSocket::shut_down(bool receiving, bool sending) {
  InetPort& port = *port_;
  if (port.state == kListening) {
    if (receiving) port.stop_listening();
    return {};
  }
  Borrowed<Port> peer = port.peer();
  if (port.state != kConnected || !peer ||
      (port.send_shut && port.receive_shut && peer->state == kClosed)) {
    return Error(ENOTCONN);
  }
  port.shut(receiving, sending);
  if (sending) peer->shut(true, false);
  return {};
}

void TcpSocket::closed() {
  bool resets = options_.lingering.l_onoff && options_.lingering.l_linger == 0;
  port_->close(resets ? Port::Close::kAbrupt : Port::Close::kOrderly);
}

// Transfers.

Result<size_t> TcpSocket::transmit(IoBuffer& from, const Outgoing& message) {
  InetPort& port = *port_;
  Blocking blocking(*this, from, options_.send_timeout);
  TRY(await_outcome(blocking));
  if (int error = port.take_error()) return Error(error);
  Port* peer = port.state == kConnected ? port.peer().get() : nullptr;
  if (!peer) return Error(EPIPE);

  // Over a network, the first write after the peer's close goes out, and brings back a reset.
  if (peer->state == kClosed && !port.send_shut) {
    if (from.remaining()) port.break_off(EPIPE);
    return std::min<size_t>(from.remaining(), options_.send_buffer);
  }
  OwnedParcel none;
  Result<size_t> sent = port.send_bytes(*peer, from, message.flags, none, blocking);
  int error = sent.error() == EPIPE ? port.take_error() : 0;
  return error ? Error(error) : sent;
}

Result<size_t> TcpSocket::receive_slowly(IoBuffer& to, Incoming& message) {
  InetPort& port = *port_;
  if (message.flags & MSG_OOB) return port.receive_urgent(to, message);
  if (message.flags & MSG_ERRQUEUE) return Error(EAGAIN);
  Blocking blocking(*this, to, options_.receive_timeout);
  TRY(await_outcome(blocking));
  Port* peer = port.state == kConnected ? port.peer().get() : nullptr;
  if (!peer) {
    int error = port.take_error();
    return Error(error ? error : ENOTCONN);
  }
  size_t target = receive_target(to, message);
  if (message.flags & MSG_PEEK && target > 1) [[unlikely]] {
    if (Result<> waited = await_bytes(target, blocking); port.stream.empty()) TRY(waited);
  }
  Result<size_t> size = port.receive_bytes(*peer, to, message, target, blocking);
  if (size.error() != EPIPE) return size;
  port.error = EPIPE;  // it is for a sender
  return 0;
}

u32 TcpSocket::poll(Poller* poller) {
  InetPort& port = *port_;
  watch_both_ways(poller, port.readable, port.writable);
  Port::State state = port.state;
  u32 events = port.input_events();
  if (state == kListening || state == kConnecting) return events;
  Borrowed<Port> peer = port.peer();
  if (state != kConnected || !peer) return events | kOutputReady | POLLHUP;
  if (options_.receive_low_water > 1 && !port.receive_shut) [[unlikely]] {
    if (port.stream.size() < options_.receive_low_water && port.has_ample_room())
      events &= ~kInputReady;
  }
  bool writable = port.send_shut || peer->state == kClosed || peer->has_ample_room();
  return events | (writable ? kOutputReady : 0);
}

// Options.

void TcpSocket::size_buffer() {
  Borrowed<Port> peer = port_->peer();
  if (!peer) return;
  u32 largest = is_own_address(port_->remote.address) ? UINT32_MAX : kDefaultBuffer;
  peer->stream.set_capacity(std::clamp(options_.send_buffer, kLeastCapacity, largest));
}

void TcpSocket::options_changed() {
  InetSocket::options_changed();
  Borrowed<Port> peer = port_->peer();
  if (!peer) return;
  size_buffer();
  port_->writable.wake_all(kOutputReady);
  static_cast<InetPort&>(*peer).peer_settings_changed();
}

int* TcpSocket::number_for(int option) {
  switch (option) {
    case TCP_NODELAY: return &port_->settings.no_delay;
    case TCP_KEEPIDLE: return &port_->settings.idle_seconds;
    case TCP_KEEPINTVL: return &port_->settings.probe_seconds;
    case TCP_KEEPCNT: return &port_->settings.probes;
    case TCP_USER_TIMEOUT: return &port_->settings.patience_milliseconds;
    case TCP_CORK: return &corked_;
    case TCP_DEFER_ACCEPT: return &defers_accept_;
    case TCP_QUICKACK: return &acknowledges_quickly_;
  }
  return nullptr;
}

Result<> TcpSocket::get_option(int level, int name, OptionValue& value) {
  if (level != IPPROTO_TCP) return InetSocket::get_option(level, name, value);
  if (name == TCP_MAXSEG) return value.store(kSegmentSize);
  if (name == TCP_INFO) {
    return value.store(tcp_info{.tcpi_state = port_->tcp_state(),
                                .tcpi_snd_mss = kSegmentSize,
                                .tcpi_rcv_mss = kSegmentSize});
  }
  int* number = number_for(name);
  return number ? value.store(*number) : Error(ENOPROTOOPT);
}

Result<> TcpSocket::set_option(int level, int name, const OptionValue& value) {
  if (level != IPPROTO_TCP) return InetSocket::set_option(level, name, value);
  int wanted = TRY(value.load<int>());
  int* number = number_for(name);
  if (!number) return Error(ENOPROTOOPT);
  bool is_keepalive = name == TCP_KEEPIDLE || name == TCP_KEEPINTVL || name == TCP_KEEPCNT;
  if (is_keepalive && (wanted < 1 || wanted > (name == TCP_KEEPCNT ? INT8_MAX : INT16_MAX)))
    return Error(EINVAL);
  if (name == TCP_USER_TIMEOUT && wanted < 0) return Error(EINVAL);
  bool is_switch = name == TCP_NODELAY || name == TCP_CORK || name == TCP_QUICKACK;
  *number = is_switch ? wanted != 0 : wanted;
  if (Borrowed<Port> peer = port_->peer()) static_cast<InetPort&>(*peer).peer_settings_changed();
  return {};
}

}  // namespace

Result<Ref<Socket>> create_tcp_socket(const Socket::Recipe& recipe) {
  return make_ref<TcpSocket>(recipe, TRY(Port::create<LocalPort>(SOCK_STREAM)));
}
