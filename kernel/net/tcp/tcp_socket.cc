#include "kernel/net/tcp/tcp_socket.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/task/task_work.hh"

using enum Sock::State;

namespace {

// SO_LINGER: whoever closed the socket waits until the other end has all the data. The connection
// goes on by itself after a signal, or when the time is up.
class Lingering final : public TaskWork, public SlabAllocated<Lingering> {
 public:
  Lingering(InetSock& sock, Ref<InetSock> peer, int seconds)
      : sock_(sock),
        peer_(std::move(peer)),
        deadline_(seconds < 0 ? kForever : monotonic_now() + seconds * kSecond) {}

  void run() override {
    static_cast<void>(sock_->writable.wait([&] { return !peer_->outstanding(); }, deadline_));
  }

 private:
  const Ref<InetSock> sock_, peer_;
  const Nanoseconds deadline_;
};

// A socket that closes with the message that carried it has nobody to wait for it.
[[gnu::noinline]] void start_lingering(InetSock& sock, int seconds) {
  if (!sock.unacknowledged() || sock.has_input() || Parcel::Sweep::is_under_way()) return;
  auto peer = Ref<InetSock>::upgrade(sock.inet_peer());
  if (!peer) return;
  if (auto work = make_ref<Lingering>(sock, std::move(peer), seconds)) add_task_work(work.take());
}

}  // namespace

// Connecting.

Result<> TcpSocket::connect_locally() {
  InetSock& sock = *sock_;
  auto listener = Ref<InetSock>::upgrade(InetSock::find(SOCK_STREAM, sock.remote, sock.local));
  if (!listener) return sock.fail_to_connect(ECONNREFUSED), Result<>();
  Ref<InetSock> server = TRY(LocalPort::spawn(*listener, sock.remote, sock.local));
  server->has_local_peer = true;
  return sock.request(*listener, std::move(server));
}

Result<> TcpSocket::start_connecting(const SocketAddress& address) {
  InetSock& sock = *sock_;
  if (sock.state != kUnconnected) return Error(EISCONN);
  Route way = TRY(route(TRY(parse(address))));
  if (has_listened_) return Error(EINVAL);
  if (is_broadcast(way.to.address)) return Error(ENETUNREACH);
  if (!sock.bind_if_unbound()) return Error(EADDRNOTAVAIL);
  sock.local.address = way.source;
  sock.remote = way.to;
  sock.has_local_peer = is_local_address(way.to.address);
  sock.error.store(0, relaxed);
  bool receive_shut = sock.receive_shut, send_shut = sock.send_shut;
  sock.refresh();
  sock.receive_shut = receive_shut, sock.send_shut = send_shut;  // an earlier shutdown stands

  Result<> started = sock.has_local_peer ? connect_locally() : ethernet->connect(sock);
  if (!started && sock.state == kUnconnected && sock.give_up_ephemeral()) sock.local.port = 0;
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
  bool was_made = sock_->state == kConnected;
  if (was_made && (is_new || sock_->tcp_state() != kTcpClose)) return {};
  int error = sock_->take_error();
  if (!was_made) sock_->refresh();
  return Error(error ? error : ECONNABORTED);
}

Result<> TcpSocket::connect(const SocketAddress& address) {
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  return connect(address, blocking);
}

// Whoever waits on a connection counts on its peer to stay, so that is ended only by closing.
Result<> TcpSocket::disconnect() {
  InetSock& sock = *sock_;
  if (sock.state == kListening) sock.stop_listening();
  if (InetSock* peer = sock.inet_peer(); peer && !peer->cancel_request())
    return UNIMPLEMENTED(EOPNOTSUPP, "connect", "dissolving a TCP connection with AF_UNSPEC");
  attempting_ = false;
  sock.refresh();
  return {};
}

// As on Linux, a socket that has tried to connect can never listen, nor the other way round.
Result<> TcpSocket::listen(unsigned backlog) {
  if (attempting_ || sock_->remote.address ||
      (sock_->state != kUnconnected && sock_->state != kListening))
    return Error(EINVAL);
  TRY(sock_->bind_if_unbound());
  sock_->refresh();
  TRY(sock_->listen_alone(backlog));
  has_listened_ = true;
  return {};
}

Result<Ref<Socket>> TcpSocket::accept(int flags, AddressOut& peer) {
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto sock = Ref<InetSock>::adopt(static_cast<InetSock*>(TRY(sock_->accept(blocking)).leak()));
  AtExit give_up([&] { sock_->put_back(std::move(sock)); });
  if (peer) TRY(sock->prepare_address(sock->remote, peer));
  Ref<TcpSocket> socket = TRY(make_ref<TcpSocket>(parameters(flags), sock));
  give_up.dismiss();
  sock_->backlog_changed();
  if (!sock_->has_accepted) sock_->has_accepted = true;
  socket->options_ = options_;
  socket->options_.priority = 0;
  socket->size_buffer();
  sock->wants_urgent_inline = sock_->wants_urgent_inline;
  return socket;
}

// Ending.

Result<> TcpSocket::shut_down(bool receiving, bool sending) {
  InetSock& sock = *sock_;
  if (sock.state == kListening) return receiving ? disconnect() : Result<>();
  if (sock.state == kConnecting && disconnect()) return {};
  InetSock* peer = sock.inet_peer();
  bool has_ended = !peer || sock.tcp_state() == kTcpClose;
  if (sock.state == kConnected) attempting_ = false;
  sock.shut(receiving, sending);
  if (has_ended) return Error(ENOTCONN);
  if (sending) peer->end_input();
  sock.needs_slow_path = sock.receive_shut && sock.send_shut;
  return {};
}

void TcpSocket::closed() {
  if (DeferralTimer* timer = deferral_timer_.load(relaxed)) [[unlikely]] {
    timer->cancel();
    delete timer;
  }
  auto [lingers, seconds] = options_.lingering;
  if (lingers && seconds) start_lingering(*sock_, seconds);
  sock_->close(lingers && !seconds ? Sock::Close::kAbrupt : Sock::Close::kOrderly);
}

// Transfers.

// MSG_FASTOPEN connects first. As when Linux has no cookie, the data follows the handshake.
Result<> TcpSocket::prepare_to_send(const OutgoingMessage& message, Blocking& blocking) {
  if (message.flags & MSG_FASTOPEN) {
    if (message.to && message.to->family() == AF_UNSPEC) return Error(EOPNOTSUPP);
    TRY(blocking.pause());
    TRY(connect(message.to ? *message.to : SocketAddress(), blocking));
  }
  TRY(await_outcome(blocking));
  if (message.flags & MSG_OOB && is_remote())
    return UNIMPLEMENTED(EOPNOTSUPP, "sendto sendmsg", "urgent data to other machines");
  if (sock_->state != kConnected || sock_->send_shut) return {};
  return message.for_each_control([](int level, int type, std::span<const u8>) {
    return level == SOL_SOCKET ? check_socket_control(type) : Result<>();
  });
}

Result<size_t> TcpSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  InetSock& sock = *sock_;
  Blocking blocking(*this, from, options_.send_timeout);
  TRY(prepare_to_send(message, blocking));
  if (int error = sock.take_error()) return Error(error);
  InetSock* peer = sock.state == kConnected ? sock.inet_peer() : nullptr;
  if (!peer) return Error(EPIPE);

  // Over a network, the first write to a peer that has closed, or has shut down both ways, goes out
  // and brings back a reset.
  if ((peer->state == kClosed || peer->needs_slow_path) && !sock.send_shut) {
    if (!from.remaining()) return 0;
    u8 first;
    TRY(from.get(&first, 1));
    from.skip(std::min<size_t>(from.remaining(), options_.send_buffer));
    peer->reset(ECONNRESET);
    sock.reset(EPIPE);
    return from.done();
  }
  OwnedParcel none;
  Result<size_t> sent = sock.send_bytes(*peer, from, message.flags, none, blocking);
  if (from.done()) count_traffic(from.done());
  int error = sent.error() == EPIPE ? sock.take_error() : 0;
  return error ? Error(error) : sent;
}

Result<size_t> TcpSocket::receive_slowly(IoBuffer& to, IncomingMessage& message) {
  InetSock& sock = *sock_;
  if (message.flags & MSG_ERRQUEUE) return Error(EAGAIN);
  if (sock.state == kListening) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return sock.receive_urgent(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  TRY(await_outcome(blocking));
  Sock* peer = sock.state == kConnected ? sock.peer().get() : nullptr;
  if (!peer) {
    int error = sock.take_error();
    if (!error && sock.receive_shut) return 0;
    return Error(error ? error : ENOTCONN);
  }
  size_t target = receive_target(to, message);
  if (message.flags & MSG_PEEK && target > 1) [[unlikely]] {
    if (Result<> waited = await_bytes(target, blocking); sock.stream.empty()) TRY(waited);
  }
  Result<size_t> size = sock.receive_bytes(*peer, to, message, target, blocking);
  // Linux waits once even for no bytes, and then is content.
  if (!to.done() && !to.remaining() && blocking.has_waited() && !sock.receive_shut) return 0;
  if (size.error() != EPIPE) return size;
  sock.error = EPIPE;  // it is for a sender
  return 0;
}

u32 TcpSocket::poll(Poller* poller) {
  InetSock& sock = *sock_;
  watch_both_ways(poller, sock.readable, sock.writable);
  Sock::State state = sock.state;
  u32 events = sock.input_events();
  if (state == kListening || state == kConnecting) return events;
  Borrowed<Sock> peer = sock.peer();
  if (state != kConnected || !peer) return events | kOutputReady | POLLHUP;
  if (options_.receive_low_water > 1 && !sock.receive_shut) [[unlikely]] {
    if (sock.stream.size() < options_.receive_low_water && sock.has_ample_room())
      events &= ~kInputReady;
  }
  bool writable = sock.send_shut || peer->state == kClosed || peer->has_ample_room();
  return events | (writable ? kOutputReady : 0);
}

Result<Ref<Socket>> create_tcp_socket(const Socket::Parameters& parameters) {
  return make_ref<TcpSocket>(parameters, TRY(Sock::create<LocalPort>(SOCK_STREAM)));
}
