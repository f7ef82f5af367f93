#include "kernel/net/unix/unix_socket.hh"

#include "kernel/task/task.hh"

namespace {

ucred own_identity() {
  const Task& task = current_task();
  return {task.process().pid(), task.credentials().user.effective,
          task.credentials().group.effective};
}

std::span<const u8> name_of(const UnixPort& port) {
  static constexpr u16 kUnnamed = AF_UNIX;
  return port.name().empty() ? bytes_of(kUnnamed) : port.name();
}

Result<Ref<Socket>> make_socket(const Socket::Recipe& recipe, const Ref<UnixPort>& port) {
  if (recipe.type == SOCK_STREAM) return make_ref<UnixStreamSocket>(recipe, port);
  return make_ref<UnixMessageSocket>(recipe, port);
}

Result<Ref<Socket>> create_unix_socket(const Socket::Recipe& asked) {
  if (asked.protocol != 0 && asked.protocol != AF_UNIX) return Error(EPROTONOSUPPORT);
  int type = asked.type == SOCK_RAW ? SOCK_DGRAM : asked.type;
  if (type != SOCK_STREAM && type != SOCK_DGRAM && type != SOCK_SEQPACKET)
    return Error(ESOCKTNOSUPPORT);
  Ref<UnixPort> port = TRY(Port::create<UnixPort>(type));
  if (asked.flags & SOCK_UNORDERED) TRY(port->mailbox.make_unordered());
  return make_socket({AF_UNIX, type, 0, asked.flags}, port);
}

const SocketFamily family(AF_UNIX, create_unix_socket);

}  // namespace

Result<> UnixSocket::pair_with(Socket& other) {
  auto point = [](UnixPort& from, UnixPort& to) {
    from.set_peer(Ref(to));
    from.peer_identity = own_identity();
    from.state.store(UnixPort::State::kConnected, relaxed);
  };
  UnixPort& other_port = static_cast<UnixSocket&>(other).port();
  point(*port_, other_port);
  point(other_port, *port_);
  return {};
}

Result<> UnixSocket::connect(const SocketAddress& address) {
  TRY(UnixPort::check_address(address));
  if (port_->wants_credentials) TRY(port_->bind_automatically());
  auto listener = Ref<UnixPort>::upgrade(TRY(UnixPort::find(address, type())));
  if (!listener) return Error(ECONNREFUSED);
  Blocking blocking(*this, !nonblocking(), options_.send_timeout);
  Ref<UnixPort> server = TRY(listener->spawn());
  server->peer_identity = own_identity();
  TRY(port_->connect(*listener, std::move(server), blocking));
  port_->peer_identity = listener->peer_identity;
  options_changed();
  return {};
}

Result<> UnixSocket::listen(unsigned backlog) {
  if (port_->is_datagram()) return Error(EOPNOTSUPP);
  if (port_->name().empty() || port_->peer()) return Error(EINVAL);
  port_->peer_identity = own_identity();
  TRY(port_->listen(backlog));
  port_->backlog_changed();
  return {};
}

Result<Ref<Socket>> UnixSocket::accept(int flags, AddressOut& peer) {
  if (port_->is_datagram()) return Error(EOPNOTSUPP);
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto port = Ref<UnixPort>::adopt(static_cast<UnixPort*>(TRY(port_->accept(blocking)).leak()));
  AtExit give_up([&] { port_->put_back(std::move(port)); });
  if (peer) TRY(peer.prepare(name_of(*port->unix_peer())));
  Ref<Socket> socket = TRY(make_socket(recipe(flags), port));
  give_up.dismiss();
  port->leave_listener();
  port_->backlog_changed();
  static_cast<UnixSocket&>(*socket).options_.turn(SO_PASSCRED, port->wants_credentials);
  return socket;
}

Result<> UnixSocket::shut_down(bool receiving, bool sending) {
  port_->shut(receiving, sending);
  if (Borrowed<Port> peer = port_->peer(); peer && !port_->is_datagram())
    peer->shut(sending, receiving);
  return {};
}

Result<> UnixSocket::local_address(SocketAddress& address) {
  address.assign(name_of(*port_));
  return {};
}

Result<> UnixSocket::peer_address(SocketAddress& address) {
  UnixPort* peer = port_->unix_peer();
  if (!peer) return Error(ENOTCONN);
  address.assign(name_of(*peer));
  return {};
}

u32 UnixSocket::unsent() const {
  UnixPort* peer = partner();
  if (!peer) return 0;
  return type() == SOCK_STREAM ? peer->stream.size() : peer->mailbox.total_cost();
}

void UnixSocket::options_changed() {
  port_->wants_credentials = port_->is_fussy = options_.is_on(SO_PASSCRED);
  UnixPort* peer = partner();
  if (!peer) return;
  if (type() != SOCK_STREAM) return peer->mailbox.set_capacity(options_.send_buffer);
  peer->stream.set_capacity(options_.send_buffer);
  port_->writable.wake_all(kOutputReady);
}

u32 UnixSocket::poll(Poller* poller) {
  watch_both_ways(poller, port_->readable, port_->writable);
  u32 events = port_->input_events();
  if (port_->state == Port::State::kListening) return events;
  if (port_->has_urgent_byte()) events |= kInputReady;  // unlike TCP
  UnixPort* peer = port_->unix_peer();
  if (!peer && !port_->is_datagram()) events |= POLLHUP;
  if (!peer || peer->receive_shut || peer_has_room(*peer)) events |= kOutputReady | POLLWRBAND;
  return events;
}
