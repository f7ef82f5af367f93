// The connections that wait at a listener. Each is the port of the listener's end, and is on one of
// three lists, all under the listener's lock.
//
// A pending connection can be accepted. A request is a TCP connection that found the backlog full:
// its client is still connecting, as if its SYN had been dropped. A deferred connection is made,
// but is kept from accept() until it has input: TCP_DEFER_ACCEPT.
#include "kernel/net/socket/port.hh"

Result<> Port::listen(unsigned backlog) {
  Holding holding(lock_);
  if (state != State::kFresh && state != State::kListening) return Error(EINVAL);
  backlog_ = backlog;
  state = State::kListening;
  return {};
}

// Connecting.

// These two are for the holder of the lock, who has counted a reference for the list.
void Port::add_pending(Port& connection) {
  connection.listener_.store(nullptr, relaxed);
  pending_.push_back(&connection);
  pending_count_.store(pending_count_ + 1, release);  // pairs with has_connections()
}

void Port::admit(Port& connection) {
  if (connection.deferred_until && deferred_count_ <= backlog_) [[unlikely]] {
    connection.listener_.store(this, relaxed);
    deferred_.push_back(&connection);
    deferred_count_++;
  } else {
    add_pending(connection);
  }
  connection.state.store(State::kConnected, release);  // pairs with cancel_request()
}

Result<bool> Port::offer(Port& connection, Overflow overflow) {
  if (Holding holding(lock_); true) {
    if (!takes_connections()) return Error(ECONNREFUSED);
    if (backlog_is_full() && overflow == Overflow::kDecline) return false;
    connection.ref();
    if (backlog_is_full() && overflow == Overflow::kQueue) {
      connection.listener_.store(this, relaxed);
      requests_.push_back(&connection);
      has_requests_.store(true, relaxed);
      return false;
    }
    admit(connection);
  }
  readable.wake_one(kInputReady);
  return true;
}

Result<> Port::begin_connecting(Port& server) {
  if (Holding holding(lock_); true) {
    if (state != State::kFresh) return Error(state == State::kConnected ? EISCONN : EINVAL);
    state.store(State::kConnecting, relaxed);
  }
  server.state.store(State::kConnecting, relaxed);
  server.set_peer(Ref(*this));
  return {};
}

void Port::finish_connecting() {
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kConnected);
  writable.wake_all(kOutputReady);
}

Result<> Port::await_backlog(Blocking& blocking) {
  auto is_settled = [&] { return !backlog_is_full() || !takes_connections(); };
  if (!is_settled()) TRY(blocking.until(writable, is_settled));
  return takes_connections() ? Result<>() : Error(ECONNREFUSED);
}

Result<> Port::connect(Port& listener, Ref<Port> server, Blocking& blocking) {
  TRY(listener.await_backlog(blocking));
  TRY(begin_connecting(*server));
  AtExit give_up([&] {
    server->set_peer(nullptr);
    state = State::kFresh;
    writable.wake_all();
  });
  while (!TRY(listener.offer(*server, Overflow::kDecline))) TRY(listener.await_backlog(blocking));
  give_up.dismiss();
  set_peer(std::move(server));
  finish_connecting();
  return {};
}

Result<> Port::request(Port& listener, Ref<Port> server) {
  TRY(begin_connecting(*server));
  Port& other = *server;
  set_peer(std::move(server));
  Result<bool> admitted = listener.offer(other, Overflow::kQueue);
  if (!admitted) other.refuse_request(admitted.error());
  if (*admitted) finish_connecting();
  return {};
}

// Requests.

void Port::admit_requests() {
  for (;;) {
    Borrowed<Port> client;
    if (Holding holding(lock_); true) {
      has_requests_.store(!requests_.empty(), relaxed);
      if (requests_.empty() || backlog_is_full() || !takes_connections()) return;
      Port& connection = *requests_.pop_front();
      client = connection.peer();
      admit(connection);
    }
    client->finish_connecting();
    readable.wake_one(kInputReady);
  }
}

void Port::refuse_request(int reason) {
  Borrowed<Port> client = peer();
  set_peer(nullptr);
  client->set_peer(nullptr);
  client->fail_to_connect(reason);
}

bool Port::cancel_request() {
  Port* listener = state.load(acquire) == State::kConnecting ? listener_.load(relaxed) : nullptr;
  if (!listener) return false;
  if (Holding holding(listener->lock_); true) {
    if (state != State::kConnecting || listener_.load(relaxed) != listener) return false;
    listener->requests_.remove(this);
    listener_.store(nullptr, relaxed);
  }
  refuse_request(ECONNRESET);
  unref();
  return true;
}

void Port::fail_to_connect(int reason) {
  error = reason;
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kFresh);
  shut(true, true);
}

// Deferred connections.

void Port::stop_deferring() {
  Port* listener = listener_.load(relaxed);
  if (!listener) return;
  if (Holding holding(listener->lock_); true) {
    if (state != State::kConnected || listener_.load(relaxed) != listener) return;
    listener->deferred_.remove(this);
    listener->deferred_count_--;
    listener->add_pending(*this);
  }
  listener->readable.wake_one(kInputReady);
}

void Port::end_deferrals(Nanoseconds now) {
  auto next_due = [&] {
    Holding holding(lock_);
    Port* oldest = deferred_.front();
    return oldest && oldest->deferred_until <= now ? oldest : nullptr;
  };
  while (Port* connection = next_due()) connection->stop_deferring();
}

// Accepting.

Ref<Port> Port::next_connection() {
  if (!has_connections()) return nullptr;
  Holding holding(lock_);
  if (pending_.empty()) return nullptr;
  pending_count_.store(pending_count_ - 1, release);
  return Ref<Port>::adopt(pending_.pop_front());
}

Result<Ref<Port>> Port::accept(Blocking& blocking) {
  for (;;) {
    if (state != State::kListening) return Error(EINVAL);
    if (Ref<Port> connection = next_connection()) {
      if (blocking.has_waited() && has_connections()) readable.wake_one(kInputReady);
      return connection;
    }
    if (receive_shut && blocking.may_wait()) return Error(EINVAL);
    TRY(blocking.until(readable, [&] { return has_connections() || !takes_connections(); }));
  }
}

void Port::put_back(Ref<Port> connection) {
  if (Holding holding(lock_); state == State::kListening) {
    pending_.push_front(connection.leak());
    pending_count_.store(pending_count_ + 1, release);
  }
  connection ? connection->close(Close::kAbrupt) : readable.wake_one(kInputReady);
}

void Port::refuse_waiting_connections() {
  auto next_request = [&] {
    Holding holding(lock_);
    Port* request = requests_.pop_front();
    if (request) request->listener_.store(nullptr, relaxed);
    return Ref<Port>::adopt(request);
  };
  while (Ref<Port> request = next_request()) request->refuse_request(ECONNREFUSED);
  end_deferrals(kForever);
  while (Ref<Port> connection = next_connection()) connection->close(Close::kAbrupt);
}
