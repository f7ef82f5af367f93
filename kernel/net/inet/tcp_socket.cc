#include "kernel/net/inet/tcp_socket.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/task/task_work.hh"

using enum Port::State;

namespace {

// SO_LINGER: whoever closed the socket waits until the other end has all the data. The connection
// goes on by itself after a signal, or when the time is up.
class Lingering final : public TaskWork, public SlabAllocated<Lingering> {
 public:
  Lingering(InetPort& port, Ref<InetPort> peer, int seconds)
      : port_(port),
        peer_(std::move(peer)),
        deadline_(seconds < 0 ? kForever : monotonic_now() + seconds * kSecond) {}

  void run() override {
    static_cast<void>(port_->writable.wait([&] { return !peer_->outstanding(); }, deadline_));
  }

 private:
  const Ref<InetPort> port_, peer_;
  const Nanoseconds deadline_;
};

// A socket that closes with the message that carried it has nobody to wait for it.
[[gnu::noinline]] void start_lingering(InetPort& port, int seconds) {
  if (!port.unacknowledged() || port.has_input() || Parcel::Sweep::is_under_way()) return;
  auto peer = Ref<InetPort>::upgrade(port.inet_peer());
  if (!peer) return;
  if (auto work = make_ref<Lingering>(port, std::move(peer), seconds)) add_task_work(work.take());
}

}  // namespace

// Connecting.

Result<> TcpSocket::connect_locally() {
  InetPort& port = *port_;
  auto listener = Ref<InetPort>::upgrade(InetPort::find(SOCK_STREAM, port.remote, port.local));
  if (!listener) return port.fail_to_connect(ECONNREFUSED), Result<>();
  Ref<InetPort> server = TRY(LocalPort::spawn(*listener, port.remote, port.local));
  server->has_local_peer = true;
  return port.request(*listener, std::move(server));
}

Result<> TcpSocket::start_connecting(const SocketAddress& address) {
  InetPort& port = *port_;
  if (port.state != kFresh) return Error(EISCONN);
  Route way = TRY(route(TRY(parse(address))));
  if (has_listened_) return Error(EINVAL);
  if (is_broadcast(way.to.address)) return Error(ENETUNREACH);
  if (!port.bind_if_unbound()) return Error(EADDRNOTAVAIL);
  port.local.address = way.source;
  port.remote = way.to;
  port.has_local_peer = is_own_address(way.to.address);
  port.error.store(0, relaxed);
  bool receive_shut = port.receive_shut, send_shut = port.send_shut;
  port.refresh();
  port.receive_shut = receive_shut, port.send_shut = send_shut;  // an earlier shutdown stands

  Result<> started = port.has_local_peer ? connect_locally() : uplink->connect(port);
  if (!started && port.state == kFresh && port.give_up_ephemeral()) port.local.port = 0;
  size_buffer();
  return started;
}

Result<> TcpSocket::connect(const SocketAddress& address, Blocking& blocking) {
  if (address.family() < 0) return Error(EINVAL);
  if (address.family() == AF_UNSPEC) return disconnect();
  bool is_new = !attempting_.exchange(true);
  if (is_new) {
    Result<> started = start_connecting(address);
    if (!started) attempting_ = false;
    TRY(started);
    if (!blocking.may_wait()) return Error(EINPROGRESS);
  }

  Result<> waited = await_outcome(blocking);
  if (waited.error() == EAGAIN) return Error(is_new ? EINPROGRESS : EALREADY);
  TRY(waited);
  attempting_ = false;
  bool was_made = port_->state == kConnected;
  if (was_made && (is_new || port_->tcp_state() != kTcpClose)) return {};
  int error = port_->take_error();
  if (!was_made) port_->refresh();
  return Error(error ? error : ECONNABORTED);
}

Result<> TcpSocket::connect(const SocketAddress& address) {
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  return connect(address, blocking);
}

// Whoever waits on a connection counts on its peer to stay, so that is ended only by closing.
Result<> TcpSocket::disconnect() {
  InetPort& port = *port_;
  if (port.state == kListening) port.stop_listening();
  if (InetPort* peer = port.inet_peer(); peer && !peer->cancel_request())
    return UNIMPLEMENTED(EOPNOTSUPP, "connect", "dissolving a TCP connection with AF_UNSPEC");
  attempting_ = false;
  port.refresh();
  return {};
}

// As on Linux, a socket that has tried to connect can never listen, nor the other way round.
Result<> TcpSocket::listen(unsigned backlog) {
  if (attempting_ || port_->remote.address ||
      (port_->state != kFresh && port_->state != kListening))
    return Error(EINVAL);
  TRY(port_->bind_if_unbound());
  port_->refresh();
  TRY(port_->listen_alone(backlog));
  has_listened_ = true;
  return {};
}

Result<Ref<Socket>> TcpSocket::accept(int flags, AddressOut& peer) {
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto port = Ref<InetPort>::adopt(static_cast<InetPort*>(TRY(port_->accept(blocking)).leak()));
  AtExit give_up([&] { port_->put_back(std::move(port)); });
  if (peer) TRY(port->prepare_address(port->remote, peer));
  Ref<TcpSocket> socket = TRY(make_ref<TcpSocket>(recipe(flags), port));
  give_up.dismiss();
  port_->backlog_changed();
  if (!port_->has_accepted) port_->has_accepted = true;
  socket->options_ = options_;
  socket->options_.priority = 0;
  socket->size_buffer();
  port->wants_urgent_inline = port_->wants_urgent_inline;
  return socket;
}

// Ending.

Result<> TcpSocket::shut_down(bool receiving, bool sending) {
  InetPort& port = *port_;
  if (port.state == kListening) return receiving ? disconnect() : Result<>();
  if (port.state == kConnecting && disconnect()) return {};
  InetPort* peer = port.inet_peer();
  bool has_ended = !peer || port.tcp_state() == kTcpClose;
  if (port.state == kConnected) attempting_ = false;
  port.shut(receiving, sending);
  if (has_ended) return Error(ENOTCONN);
  if (sending) peer->end_input();
  port.is_fussy = port.receive_shut && port.send_shut;
  return {};
}

void TcpSocket::closed() {
  if (DeferralTimer* timer = deferral_timer_.load(relaxed)) [[unlikely]] {
    timer->cancel();
    delete timer;
  }
  auto [lingers, seconds] = options_.lingering;
  if (lingers && seconds) start_lingering(*port_, seconds);
  port_->close(lingers && !seconds ? Port::Close::kAbrupt : Port::Close::kOrderly);
}

// Transfers.

// MSG_FASTOPEN connects first. As when Linux has no cookie, the data follows the handshake.
Result<> TcpSocket::prepare_to_send(const Outgoing& message, Blocking& blocking) {
  if (message.flags & MSG_FASTOPEN) {
    if (message.to && message.to->family() == AF_UNSPEC) return Error(EOPNOTSUPP);
    TRY(blocking.pause());
    TRY(connect(message.to ? *message.to : SocketAddress(), blocking));
  }
  TRY(await_outcome(blocking));
  if (message.flags & MSG_OOB && is_remote())
    return UNIMPLEMENTED(EOPNOTSUPP, "sendto sendmsg", "urgent data to other machines");
  if (port_->state != kConnected || port_->send_shut) return {};
  return message.for_each_control([](int level, int type, std::span<const u8>) {
    return level == SOL_SOCKET ? check_socket_control(type) : Result<>();
  });
}

Result<size_t> TcpSocket::transmit(IoBuffer& from, const Outgoing& message) {
  InetPort& port = *port_;
  Blocking blocking(*this, from, options_.send_timeout);
  TRY(prepare_to_send(message, blocking));
  if (int error = port.take_error()) return Error(error);
  InetPort* peer = port.state == kConnected ? port.inet_peer() : nullptr;
  if (!peer) return Error(EPIPE);

  // Over a network, the first write to a peer that has closed, or has shut down both ways, goes out
  // and brings back a reset.
  if ((peer->state == kClosed || peer->is_fussy) && !port.send_shut) {
    if (!from.remaining()) return 0;
    u8 first;
    TRY(from.get(&first, 1));
    from.skip(std::min<size_t>(from.remaining(), options_.send_buffer));
    peer->break_off(ECONNRESET);
    port.break_off(EPIPE);
    return from.done();
  }
  OwnedParcel none;
  Result<size_t> sent = port.send_bytes(*peer, from, message.flags, none, blocking);
  if (from.done()) count_traffic(from.done());
  int error = sent.error() == EPIPE ? port.take_error() : 0;
  return error ? Error(error) : sent;
}

Result<size_t> TcpSocket::receive_slowly(IoBuffer& to, Incoming& message) {
  InetPort& port = *port_;
  if (message.flags & MSG_ERRQUEUE) return Error(EAGAIN);
  if (port.state == kListening) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return port.receive_urgent(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  TRY(await_outcome(blocking));
  Port* peer = port.state == kConnected ? port.peer().get() : nullptr;
  if (!peer) {
    int error = port.take_error();
    if (!error && port.receive_shut) return 0;
    return Error(error ? error : ENOTCONN);
  }
  size_t target = receive_target(to, message);
  if (message.flags & MSG_PEEK && target > 1) [[unlikely]] {
    if (Result<> waited = await_bytes(target, blocking); port.stream.empty()) TRY(waited);
  }
  Result<size_t> size = port.receive_bytes(*peer, to, message, target, blocking);
  // Linux waits once even for no bytes, and then is content.
  if (!to.done() && !to.remaining() && blocking.has_waited() && !port.receive_shut) return 0;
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

Result<Ref<Socket>> create_tcp_socket(const Socket::Recipe& recipe) {
  return make_ref<TcpSocket>(recipe, TRY(Port::create<LocalPort>(SOCK_STREAM)));
}
