#include "kernel/net/unix/unix_socket.hh"

#include "kernel/task/task.hh"

namespace {

ucred own_identity() {
  const Task& task = current_task();
  return {task.process().pid(), task.credentials().user.effective,
          task.credentials().group.effective};
}

std::span<const u8> name_of(const UnixSock& sock) {
  static constexpr u16 kUnnamed = AF_UNIX;
  return sock.name().empty() ? bytes_of(kUnnamed) : sock.name();
}

Result<Ref<Socket>> make_socket(const Socket::Parameters& parameters, const Ref<UnixSock>& sock) {
  if (parameters.type == SOCK_STREAM) return make_ref<UnixStreamSocket>(parameters, sock);
  return make_ref<UnixDatagramSocket>(parameters, sock);
}

Result<Ref<Socket>> create_unix_socket(const Socket::Parameters& asked) {
  if (asked.protocol != 0 && asked.protocol != AF_UNIX) return Error(EPROTONOSUPPORT);
  int type = asked.type == SOCK_RAW ? SOCK_DGRAM : asked.type;
  if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET)
    return Error(ESOCKTNOSUPPORT);
  Ref<UnixSock> sock = TRY(Sock::create<UnixSock>(type));
  if (asked.flags & SOCK_UNORDERED) TRY(sock->datagrams.make_unordered());
  return make_socket({AF_UNIX, type, 0, asked.flags}, sock);
}

const SocketFamily family(AF_UNIX, create_unix_socket);

}  // namespace

Result<> UnixSocket::pair_with(Socket& other) {
  auto point = [](UnixSock& from, UnixSock& to) {
    from.set_peer(Ref(to));
    from.peer_identity = own_identity();
    from.state.store(UnixSock::State::kConnected, relaxed);
  };
  UnixSock& other_sock = static_cast<UnixSocket&>(other).sock();
  point(*sock_, other_sock);
  point(other_sock, *sock_);
  return {};
}

Result<> UnixSocket::connect(const SocketAddress& address) {
  TRY(UnixSock::check_address(address));
  if (sock_->wants_credentials) TRY(sock_->bind_automatically());
  auto listener = Ref<UnixSock>::upgrade(TRY(UnixSock::find(address, type())));
  if (!listener) return Error(ECONNREFUSED);
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  Ref<UnixSock> server = TRY(listener->spawn());
  server->peer_identity = own_identity();
  TRY(sock_->connect(*listener, std::move(server), blocking));
  sock_->peer_identity = listener->peer_identity;
  options_changed();
  return {};
}

Result<> UnixSocket::listen(unsigned backlog) {
  if (sock_->is_datagram()) return Error(EOPNOTSUPP);
  if (sock_->name().empty() || sock_->peer()) return Error(EINVAL);
  sock_->peer_identity = own_identity();
  TRY(sock_->listen(backlog));
  sock_->backlog_changed();
  return {};
}

Result<Ref<Socket>> UnixSocket::accept(int flags, AddressOut& peer) {
  if (sock_->is_datagram()) return Error(EOPNOTSUPP);
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto sock = Ref<UnixSock>::adopt(static_cast<UnixSock*>(TRY(sock_->accept(blocking)).leak()));
  AtExit give_up([&] { sock_->put_back(std::move(sock)); });
  if (peer) TRY(peer.prepare(name_of(*sock->unix_peer())));
  Ref<Socket> socket = TRY(make_socket(parameters(flags), sock));
  give_up.dismiss();
  sock->leave_listener();
  sock_->backlog_changed();
  static_cast<UnixSocket&>(*socket).options_.turn(SO_PASSCRED, sock->wants_credentials);
  return socket;
}

Result<> UnixSocket::shut_down(bool receiving, bool sending) {
  sock_->shut(receiving, sending);
  if (Borrowed<Sock> peer = sock_->peer(); peer && !sock_->is_datagram())
    peer->shut(sending, receiving);
  return {};
}

Result<> UnixSocket::local_address(SocketAddress& address) {
  address.assign(name_of(*sock_));
  return {};
}

Result<> UnixSocket::peer_address(SocketAddress& address) {
  UnixSock* peer = sock_->unix_peer();
  if (!peer) return Error(ENOTCONN);
  address.assign(name_of(*peer));
  return {};
}

u32 UnixSocket::unsent() const {
  UnixSock* peer = partner();
  if (!peer) return 0;
  return type() == SOCK_STREAM ? peer->stream.size() : peer->datagrams.total_cost();
}

void UnixSocket::options_changed() {
  sock_->wants_credentials = sock_->needs_slow_path = options_.is_on(SO_PASSCRED);
  UnixSock* peer = partner();
  if (!peer) return;
  if (type() != SOCK_STREAM) return peer->datagrams.set_capacity(options_.send_buffer);
  peer->stream.set_capacity(options_.send_buffer);
  sock_->writable.wake_all(kOutputReady);
}

u32 UnixSocket::poll(Poller* poller) {
  watch_both_ways(poller, sock_->readable, sock_->writable);
  u32 events = sock_->input_events();
  if (sock_->state == Sock::State::kListening) return events;
  if (sock_->has_urgent_byte()) events |= kInputReady;  // unlike TCP
  UnixSock* peer = sock_->unix_peer();
  if (!peer && !sock_->is_datagram()) events |= POLLHUP;
  if (!peer || peer->receive_shut || peer_has_room(*peer)) events |= kOutputReady | POLLWRBAND;
  return events;
}
