// Making, connecting and closing the ports of Unix sockets.
#include "kernel/ipc/unix/port.hh"

Result<Ref<UnixPort>> UnixPort::create(int type) {
  Ref<UnixPort> port = TRY(make_ref<UnixPort>(type));
  if (type == SOCK_STREAM) TRY(port->stream.initialize());
  return port;
}

void UnixPort::set_peer(Ref<UnixPort> peer) {
  if (!peer && !peer_.load(relaxed)) return;
  Ref<UnixPort>::adopt(peer_.exchange(peer.leak()));
}

void UnixPort::shut_down(bool receiving, bool sending) {
  auto shut = [](UnixPort& port, bool input, bool output) {
    if (input) port.receive_shut.store(true, release);
    if (output) port.send_shut.store(true, release);
    port.readable.wake_all();
    port.writable.wake_all();
    port.mailbox.drained.wake_all();
  };
  shut(*this, receiving, sending);
  if (Borrowed<UnixPort> other = peer(); other && !is_datagram()) shut(*other, sending, receiving);
}

void UnixPort::close() {
  release_name();
  if (Holding holding(lock_); true) state = State::kClosed;
  while (Ref<UnixPort> connection = dequeue()) {
    connection->peer()->error = ECONNRESET;
    connection->close();
  }

  bool unread = has_input();
  if (Borrowed<UnixPort> other = peer(); other && !is_datagram() && unread)
    other->error = ECONNRESET;
  shut_down(true, true);
  set_peer(nullptr);
  if (unread) type == SOCK_STREAM ? stream.discard_all() : mailbox.discard_all();
}

Result<> UnixPort::listen(unsigned backlog, const ucred& identity) {
  if (is_datagram()) return Error(EOPNOTSUPP);
  Holding holding(lock_);
  if (name().empty() || (state != State::kFresh && state != State::kListening))
    return Error(EINVAL);
  backlog_ = backlog;
  peer_identity = identity;
  state = State::kListening;
  writable.wake_all(0);
  return {};
}

// False if too many connections wait already.
Result<bool> UnixPort::enqueue(UnixPort& connection) {
  Holding holding(lock_);
  if (state != State::kListening || receive_shut) return Error(ECONNREFUSED);
  if (pending_count_ > backlog_) return false;
  connection.ref();
  pending_.push_back(&connection);
  pending_count_.store(pending_count_ + 1, release);
  return true;
}

Ref<UnixPort> UnixPort::dequeue() {
  if (!has_connections()) return nullptr;
  Holding holding(lock_);
  if (pending_.empty()) return nullptr;
  pending_count_.store(pending_count_ - 1, release);
  return Ref<UnixPort>::adopt(pending_.pop_front());
}

Result<> UnixPort::connect(UnixPort& listener, const ucred& identity, Blocking& blocking) {
  if (listener.state != State::kListening) return Error(ECONNREFUSED);
  Ref<UnixPort> server = TRY(create(type));
  if (Holding holding(lock_); state != State::kFresh) {
    return Error(state == State::kConnected ? EISCONN : EINVAL);
  } else {
    state = State::kConnecting;
  }
  AtExit give_up([&] {
    server->set_peer(nullptr);
    state = State::kFresh;
  });

  server->name_.assign(listener.name());
  server->naming_ = server->named_ = true;
  server->wants_credentials = listener.wants_credentials;
  server->peer_identity = identity;
  server->state = State::kConnected;
  server->set_peer(Ref(*this));
  while (!TRY(listener.enqueue(*server))) {
    TRY(blocking.until(listener.writable, [&] {
      return listener.pending_count_ <= listener.backlog_ || listener.receive_shut;
    }));
  }

  give_up.dismiss();
  peer_identity = listener.peer_identity;
  set_peer(std::move(server));
  state = State::kConnected;
  listener.readable.wake_one(kInputReady);
  writable.wake_all(kOutputReady);
  return {};
}

Result<Ref<UnixPort>> UnixPort::accept(Blocking& blocking) {
  if (is_datagram()) return Error(EOPNOTSUPP);
  for (;;) {
    if (state != State::kListening) return Error(EINVAL);
    if (Ref<UnixPort> connection = dequeue()) {
      writable.wake_all(0);
      if (blocking.has_waited() && has_connections()) readable.wake_one(kInputReady);
      return connection;
    }
    if (receive_shut && blocking.may_wait()) return Error(EINVAL);
    TRY(blocking.until(readable, [&] { return has_connections() || receive_shut; }));
  }
}
