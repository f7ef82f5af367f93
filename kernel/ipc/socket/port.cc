// Connecting and closing ports.
#include "kernel/ipc/socket/port.hh"

void Port::set_peer(Ref<Port> peer) {
  if (peer || peer_.load(relaxed)) Ref<Port>::adopt(peer_.exchange(peer.leak()));
}

u32 Port::input_events() const {
  u32 events = error ? POLLERR : 0;
  if (receive_shut) events |= kInputReady | POLLRDHUP | (send_shut ? POLLHUP : 0);
  if (urgent_count_.load(relaxed)) [[unlikely]]
    return events | events_with_urgent_byte();
  if (state == State::kListening ? has_connections() : has_input()) events |= kInputReady;
  return events;
}

void Port::shut(bool receiving, bool sending) {
  if (receiving) receive_shut.store(true, release);
  if (sending) send_shut.store(true, release);
  was_shut();
}

void Port::was_shut() {
  readable.wake_all();
  writable.wake_all();
  if (type != SOCK_STREAM) mailbox.drained.wake_all();
}

void Port::close(Close manner) {
  withdraw();
  if (Holding holding(lock_); true) state.store(State::kClosed, relaxed);
  shut(true, true);
  refuse_waiting_connections();
  if (has_input()) {
    manner = Close::kAbrupt;
    discard_input();
  }
  if (Borrowed<Port> other = peer(); other && !is_datagram()) other->peer_closed(manner);
  set_peer(nullptr);
}

void Port::discard_input() { type == SOCK_STREAM ? stream.discard_all() : mailbox.discard_all(); }

void Port::refuse_waiting_connections() {
  while (Ref<Port> connection = next_connection()) connection->close(Close::kAbrupt);
}

Result<> Port::listen(unsigned backlog) {
  Holding holding(lock_);
  if (state != State::kFresh && state != State::kListening) return Error(EINVAL);
  backlog_ = backlog;
  state = State::kListening;
  writable.wake_all(0);
  return {};
}

Result<bool> Port::offer(Port& connection) {
  if (Holding holding(lock_); true) {
    if (state != State::kListening || receive_shut) return Error(ECONNREFUSED);
    if (pending_count_ > backlog_) return false;
    connection.ref();
    pending_.push_back(&connection);
    pending_count_.store(pending_count_ + 1, release);
  }
  readable.wake_one(kInputReady);
  return true;
}

Ref<Port> Port::next_connection() {
  if (!has_connections()) return nullptr;
  Holding holding(lock_);
  if (pending_.empty()) return nullptr;
  pending_count_.store(pending_count_ - 1, release);
  return Ref<Port>::adopt(pending_.pop_front());
}

Result<> Port::connect(Port& listener, Ref<Port> server, Blocking& blocking) {
  if (listener.state != State::kListening) return Error(ECONNREFUSED);
  if (Holding holding(lock_); true) {
    if (state != State::kFresh) return Error(state == State::kConnected ? EISCONN : EINVAL);
    state.store(State::kConnecting, relaxed);
  }
  AtExit give_up([&] {
    server->set_peer(nullptr);
    state = State::kFresh;
    writable.wake_all();
  });

  server->state.store(State::kConnected, relaxed);
  server->set_peer(Ref(*this));
  while (!TRY(listener.offer(*server))) {
    TRY(blocking.until(listener.writable, [&] {
      return listener.pending_count_ <= listener.backlog_ || listener.receive_shut;
    }));
  }
  give_up.dismiss();
  set_peer(std::move(server));
  state.store(State::kConnected, release);
  writable.wake_all(kOutputReady);
  return {};
}

Result<Ref<Port>> Port::accept(Blocking& blocking) {
  for (;;) {
    if (state != State::kListening) return Error(EINVAL);
    if (Ref<Port> connection = next_connection()) {
      writable.wake_all(0);
      if (blocking.has_waited() && has_connections()) readable.wake_one(kInputReady);
      return connection;
    }
    if (receive_shut && blocking.may_wait()) return Error(EINVAL);
    TRY(blocking.until(readable, [&] { return has_connections() || receive_shut; }));
  }
}
