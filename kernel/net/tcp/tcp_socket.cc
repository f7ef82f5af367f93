#include "kernel/net/tcp/tcp_socket.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/net/unix/rights.hh"
#include "kernel/task/task_work.hh"

using enum Sock::State;

namespace {

// SO_LINGER: whoever closed the socket waits until the other end has all the data. The connection
// goes on by itself after a signal, or when the time is up.
class Lingering final : public TaskWork, public SlabAllocated<Lingering> {
 public:
  Lingering(TcpSock& sock, Ref<TcpSock> peer, int seconds)
      : sock_(sock),
        peer_(std::move(peer)),
        deadline_(seconds < 0 ? kForever : monotonic_now() + seconds * kSecond) {}

  void run() override {
    static_cast<void>(sock_->writable.wait([&] { return !peer_->outstanding(); }, deadline_));
  }

 private:
  const Ref<TcpSock> sock_, peer_;
  const Nanoseconds deadline_;
};

// A socket that closes with the message that carried it has nobody to wait for it.
void start_lingering(TcpSock& sock, int seconds) {
  if (!sock.unacknowledged() || sock.has_input() || ScmRights::CloseScope::is_open()) return;
  auto peer = Ref<TcpSock>::upgrade(sock.peer());
  if (!peer) return;
  if (auto work = make_ref<Lingering>(sock, std::move(peer), seconds)) add_task_work(work.take());
}

Result<Ref<Socket>> create_tcp_socket(const Socket::Parameters& parameters) {
  return make_ref<TcpSocket>(parameters, TRY(TcpSock::create()));
}

const InetProtocol tcp(SOCK_STREAM, create_tcp_socket);

}  // namespace

// Connecting.

Result<> TcpSocket::start_connecting(const SocketAddress& address) {
  TcpSock& sock = this->sock();
  if (sock.state != kUnconnected) return Error(EISCONN);
  Route way = TRY(route(TRY(parse(address))));
  if (has_listened_) return Error(EINVAL);
  if (is_broadcast(way.to.address)) return Error(ENETUNREACH);
  bool is_local = is_local_address(way.to.address);
  if (is_local && !sock.bind_to_reach(way.to)) return Error(EADDRNOTAVAIL);
  sock.local.address = way.source;
  sock.remote = way.to;
  sock.has_local_peer = is_local;
  sock.error.store(0, relaxed);
  bool receive_shut = sock.receive_shut, send_shut = sock.send_shut;
  sock.clear_shutdown();
  sock.receive_shut = receive_shut, sock.send_shut = send_shut;  // an earlier shutdown stands

  Result<> started = sock.has_local_peer ? sock.connect_locally() : connect_remotely(sock);
  if (!started && sock.state == kUnconnected && (sock.give_up_ephemeral() || !sock.bound()))
    sock.local.port = 0;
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
  bool was_made = sock().state == kConnected;
  if (was_made && (is_new || sock().tcp_state() != kTcpClose)) return {};
  int error = sock().take_error();
  if (!was_made) sock().clear_shutdown();
  return Error(error ? error : ECONNABORTED);
}

Result<> TcpSocket::connect(const SocketAddress& address) {
  Ref<File> held = TRY(hold());
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  return connect(address, blocking);
}

// Whoever waits on a connection counts on its peer to stay, so that is ended only by closing.
Result<> TcpSocket::disconnect() {
  TcpSock& sock = this->sock();
  if (sock.state == kListening) sock.stop_listening();
  if (Borrowed<TcpSock> peer = sock.peer(); peer && !peer->cancel_request())
    return UNIMPLEMENTED(EOPNOTSUPP, "connect", "dissolving a TCP connection with AF_UNSPEC");
  attempting_ = false;
  sock.clear_shutdown();
  return {};
}

// As on Linux, a socket that has tried to connect can never listen, nor the other way round.
Result<> TcpSocket::listen(unsigned backlog) {
  if (attempting_ || sock().remote.address ||
      (sock().state != kUnconnected && sock().state != kListening))
    return Error(EINVAL);
  if (sock().accept_queue.is_open_with(backlog)) return {};
  Ref<File> held = TRY(hold());
  TRY(sock().bind_if_unbound());
  sock().clear_shutdown();
  TRY(sock().listen(backlog));
  has_listened_ = true;
  return {};
}

Result<Ref<Socket>> TcpSocket::accept(int flags, AddressOut& peer) {
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  Ref<TcpSock> accepted = TRY(sock().accept_queue.accept(blocking));
  AtExit give_up([&] { sock().accept_queue.put_back(std::move(accepted)); });
  if (peer) TRY(accepted->prepare_address(accepted->remote, peer));
  Ref<TcpSocket> socket = TRY(make_ref<TcpSocket>(parameters(flags), accepted));
  give_up.dismiss();
  socket->options_ = options_;
  socket->options_.priority = 0;
  socket->size_buffer();
  accepted->stream.wants_urgent_inline = sock().stream.wants_urgent_inline;
  sock().note_accepted(blocking);
  return socket;
}

// Ending.

Result<> TcpSocket::shut_down(bool receiving, bool sending) {
  TcpSock& sock = this->sock();
  if (sock.state == kListening) return receiving ? disconnect() : Result<>();
  if (sock.state == kConnecting && disconnect()) return {};
  Borrowed<TcpSock> peer = sock.peer();
  bool has_ended = !peer || sock.tcp_state() == kTcpClose;
  if (sock.state == kConnected && attempting_) attempting_ = false;
  sock.shut(receiving, sending);
  if (has_ended) return Error(ENOTCONN);
  if (sending) peer->end_input();
  if (sock.receive_shut && sock.send_shut) sock.needs_slow_path = true;
  return {};
}

void TcpSocket::closed() {
  if (DeferralTimer* timer = deferral_timer_.load(relaxed)) [[unlikely]] {
    timer->cancel();
    delete timer;
  }
  auto [lingers, seconds] = options_.lingering;
  if (lingers && seconds) start_lingering(sock(), seconds);
  sock().close(lingers && !seconds ? Sock::Close::kAbrupt : Sock::Close::kOrderly);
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
  if (sock().state != kConnected || sock().send_shut) return {};
  return message.for_each_control([](int level, int type, std::span<const u8>) {
    return level == SOL_SOCKET ? check_socket_control(type) : Result<>();
  });
}

Result<size_t> TcpSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  TcpSock& sock = this->sock();
  Blocking blocking(*this, from, options_.send_timeout);
  TRY(prepare_to_send(message, blocking));
  if (int error = sock.take_error()) return Error(error);
  Borrowed<TcpSock> peer = sock.state == kConnected ? sock.peer() : nullptr;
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
  OutgoingAncillary none;
  Result<size_t> sent = peer->stream.send(sock, from, message.flags, none, blocking);
  if (from.done()) sock.count_sent(from.done());
  int error = sent.error() == EPIPE ? sock.take_error() : 0;
  return error ? Error(error) : sent;
}

Result<size_t> TcpSocket::receive_slowly(IoBuffer& to, IncomingMessage& message) {
  TcpSock& sock = this->sock();
  if (message.flags & MSG_ERRQUEUE) return Error(EAGAIN);
  if (sock.state == kListening) return Error(ENOTCONN);
  if (message.flags & MSG_OOB) return sock.stream.receive_urgent(to, message);
  Blocking blocking(*this, to, options_.receive_timeout);
  TRY(await_outcome(blocking));
  if (sock.state != kConnected || !sock.peer()) {
    int error = sock.take_error();
    if (!error && sock.receive_shut) return 0;
    return Error(error ? error : ENOTCONN);
  }
  size_t target = receive_target(to, message);
  if (message.flags & MSG_PEEK && target > 1) [[unlikely]] {
    if (Result<> waited = await_bytes(target, blocking); sock.stream.empty()) TRY(waited);
  }
  Borrowed<TcpSock> peer = sock.peer();
  if (!peer) return 0;  // it has been closed meanwhile
  Result<size_t> size = sock.stream.receive(*peer, to, message, target, blocking);
  // Linux waits once even for no bytes, and then is content.
  if (!to.done() && !to.remaining() && blocking.has_waited() && !sock.receive_shut) return 0;
  if (size.error() != EPIPE) return size;
  sock.error = EPIPE;  // it is for a sender
  return 0;
}

u32 TcpSocket::poll(Poller* poller) {
  TcpSock& sock = this->sock();
  watch_both_ways(poller, sock.readable, sock.writable);
  Sock::State state = sock.state;
  u32 events = sock.state_events();
  if (state == kListening) return events | (sock.accept_queue.empty() ? 0 : kInputReady);
  events |= sock.stream.events();
  if (state == kConnecting) return events;
  Borrowed<TcpSock> peer = sock.peer();
  if (state != kConnected || !peer) return events | kOutputReady | POLLHUP;
  if (options_.receive_low_water > 1 && !sock.receive_shut) [[unlikely]] {
    if (sock.stream.size() < options_.receive_low_water && sock.stream.is_half_empty())
      events &= ~kInputReady;
  }
  bool writable = sock.send_shut || peer->state == kClosed || peer->stream.is_half_empty();
  return events | (writable ? kOutputReady : 0);
}
