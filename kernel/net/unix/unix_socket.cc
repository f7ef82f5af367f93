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

Result<Ref<Socket>> create_unix_socket(const Socket::Parameters& asked) {
  if (asked.protocol != 0 && asked.protocol != AF_UNIX) return Error(EPROTONOSUPPORT);
  int type = asked.type == SOCK_RAW ? SOCK_DGRAM : asked.type;
  if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET)
    return Error(ESOCKTNOSUPPORT);
  Socket::Parameters parameters = {AF_UNIX, type, 0, asked.flags};
  return type == SOCK_STREAM ? create_unix_stream_socket(parameters)
                             : create_unix_datagram_socket(parameters);
}

const SocketFamily family(AF_UNIX, create_unix_socket);

}  // namespace

Result<> UnixSocket::pair_with(Socket& other) {
  auto point = [](UnixSock& from, UnixSock& to) {
    from.set_peer(Ref(to));
    from.peer_identity = own_identity();
    from.state.store(UnixSock::State::kConnected, relaxed);
  };
  UnixSock& other_sock = of(other)->sock();
  point(sock(), other_sock);
  point(other_sock, sock());
  return {};
}

Result<> UnixSocket::bind(const SocketAddress& address) {
  TRY(sock().check_bind(address));
  Ref<File> held = TRY(hold());
  return sock().bind(address);
}

Result<Ref<UnixSock>> UnixSocket::find_target(const SocketAddress& address) {
  TRY(UnixSock::check_address(address));
  if (sock().wants_credentials) {
    Ref<File> held = TRY(hold());
    TRY(sock().bind_automatically());
  }
  Borrowed<UnixSock> found = TRY(UnixSock::find(address, type()));
  bool is_reachable = found->is_datagram() || found->accept_queue.is_open();
  Ref<UnixSock> target = is_reachable ? Ref<UnixSock>::upgrade(found) : nullptr;
  if (!target) return Error(ECONNREFUSED);
  return target;
}

Result<> UnixSocket::connect(const SocketAddress& address) {
  Ref<UnixSock> listener = TRY(find_target(address));
  Ref<File> held = TRY(hold());
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  TRY(sock().connect(*listener, own_identity(), blocking));
  options_changed();
  return {};
}

Result<> UnixSocket::listen(unsigned backlog) {
  if (sock().is_datagram()) return Error(EOPNOTSUPP);
  if (sock().name().empty() || sock().peer()) return Error(EINVAL);
  ucred identity = own_identity();
  bool is_same_caller = std::ranges::equal(bytes_of(identity), bytes_of(sock().peer_identity));
  if (is_same_caller && sock().accept_queue.is_open_with(backlog)) return {};
  Ref<File> held = TRY(hold());
  sock().peer_identity = identity;
  sock().accept_queue.set_backlog(backlog);
  TRY(sock().start_listening());
  sock().writable.wake_all(0);
  return {};
}

Result<Ref<Socket>> UnixSocket::accept(int flags, AddressOut& peer) {
  if (sock().is_datagram()) return Error(EOPNOTSUPP);
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  Ref<UnixSock> accepted = TRY(sock().accept_queue.accept(blocking));
  AtExit give_up([&] { sock().accept_queue.put_back(std::move(accepted)); });
  if (peer) TRY(peer.prepare(name_of(*accepted->peer())));
  Ref<UnixSocket> socket = TRY(create_for(*accepted, flags));
  give_up.dismiss();
  accepted->leave_listener();
  sock().writable.wake_all(0);  // for clients that found the backlog full
  socket->options_.turn(SO_PASSCRED, accepted->wants_credentials);
  return socket;
}

Result<> UnixSocket::shut_down(bool receiving, bool sending) {
  sock().shut(receiving, sending);
  if (Borrowed<Sock> peer = sock().peer(); peer && !sock().is_datagram())
    peer->shut(sending, receiving);
  return {};
}

Result<> UnixSocket::local_address(SocketAddress& address) {
  address.assign(name_of(sock()));
  return {};
}

Result<> UnixSocket::peer_address(SocketAddress& address) {
  Borrowed<UnixSock> peer = sock().peer();
  if (!peer) return Error(ENOTCONN);
  address.assign(name_of(*peer));
  return {};
}

u32 UnixSocket::poll(Poller* poller) {
  UnixSock& own = sock();
  watch_both_ways(poller, own.readable, own.writable);
  u32 events = own.state_events();
  if (own.state == Sock::State::kListening)
    return events | (own.accept_queue.size() ? kInputReady : 0);
  Borrowed<UnixSock> peer = own.peer();
  if (!peer && !own.is_datagram()) events |= POLLHUP;
  if (!peer || peer->receive_shut || peer_has_room()) events |= kOutputReady | POLLWRBAND;
  return events | input_events();
}
