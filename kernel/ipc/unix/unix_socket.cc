#include "kernel/ipc/unix/unix_socket.hh"

#include <abel/abi.h>

#include "kernel/proc/task.hh"

namespace {

ucred own_identity() {
  const Task& task = current_task();
  return {task.process().pid(), task.credentials().user.effective,
          task.credentials().group.effective};
}

void name_of(const UnixPort& port, SocketAddress& address) {
  static constexpr u16 kUnnamed = AF_UNIX;
  address.assign(port.name().empty() ? bytes_of(kUnnamed) : port.name());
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
  auto listener = Ref<UnixPort>::upgrade(TRY(UnixPort::find(address, type())));
  if (!listener) return Error(ECONNREFUSED);
  if (port_->wants_credentials) TRY(port_->bind_automatically());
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
  return port_->listen(backlog);
}

Result<Ref<Socket>> UnixSocket::accept(int flags, SocketAddress& peer) {
  if (port_->is_datagram()) return Error(EOPNOTSUPP);
  Blocking blocking(*this, !nonblocking(), options_.receive_timeout);
  auto port = Ref<UnixPort>::adopt(static_cast<UnixPort*>(TRY(port_->accept(blocking)).leak()));
  port->leave_listener();
  name_of(*port->unix_peer(), peer);
  Result<Ref<Socket>> socket = make_socket(recipe(flags), port);
  if (!socket) {
    port->close(Port::Close::kAbrupt);
  } else if (port->wants_credentials) {
    static_cast<UnixSocket&>(**socket).options_.switches |= u64{1} << SO_PASSCRED;
  }
  return socket;
}

Result<> UnixSocket::shut_down(bool receiving, bool sending) {
  port_->shut(receiving, sending);
  if (Borrowed<Port> peer = port_->peer(); peer && !port_->is_datagram())
    peer->shut(sending, receiving);
  return {};
}

Result<> UnixSocket::local_address(SocketAddress& address) {
  name_of(*port_, address);
  return {};
}

Result<> UnixSocket::peer_address(SocketAddress& address) {
  UnixPort* peer = port_->unix_peer();
  if (!peer) return Error(ENOTCONN);
  name_of(*peer, address);
  return {};
}

Result<> UnixSocket::get_option(int level, int name, OptionValue& value) {
  if (level == SOL_SOCKET && name == SO_PEERCRED) return value.store(port_->peer_identity);
  return Socket::get_option(level, name, value);
}

void UnixSocket::options_changed() {
  port_->wants_credentials = options_.is_on(SO_PASSCRED);
  if (Borrowed<Port> peer = port_->peer(); peer && type() == SOCK_STREAM) {
    peer->stream.set_capacity(options_.send_buffer);
    port_->writable.wake_all(kOutputReady);
  }
}

u32 UnixSocket::poll(Poller* poller) {
  watch_both_ways(poller, port_->readable, port_->writable);
  u32 events = port_->input_events();
  if (port_->state == Port::State::kListening) return events;
  UnixPort* peer = port_->unix_peer();
  if (!peer && !port_->is_datagram()) events |= POLLHUP;
  if (!peer || peer->receive_shut || peer_has_room(*peer)) events |= kOutputReady | POLLWRBAND;
  return events;
}
