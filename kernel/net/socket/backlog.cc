// The connections that wait at a listener. Each is the port of the listener's end, and is on one of
// three lists, all under the listener's lock.
//
// A pending connection can be accepted. A request is a TCP connection that found the backlog full:
// its client is still connecting, as if its SYN had been dropped. A deferred connection is made,
// but is kept from accept() until it has input: TCP_DEFER_ACCEPT.
#include "kernel/net/socket/sock.hh"

Result<> Sock::listen(unsigned backlog) {
  Holding holding(lock_);
  if (state != State::kUnconnected && state != State::kListening) return Error(EINVAL);
  backlog_ = backlog;
  state = State::kListening;
  return {};
}

// Connecting.

// These two are for the holder of the lock, who has counted a reference for the list.
void Sock::add_pending(Sock& connection) {
  connection.listener_.store(nullptr, relaxed);
  pending_.push_back(&connection);
  pending_count_.store(pending_count_ + 1, release);  // pairs with has_connections()
}

void Sock::admit(Sock& connection) {
  if (connection.deferred_until && deferred_count_ <= backlog_) [[unlikely]] {
    connection.listener_.store(this, relaxed);
    deferred_.push_back(&connection);
    deferred_count_++;
  } else {
    add_pending(connection);
  }
  connection.state.store(State::kConnected, release);  // pairs with cancel_request()
}

Result<bool> Sock::offer(Sock& connection, Overflow overflow) {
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

Result<> Sock::begin_connecting(Sock& server) {
  if (Holding holding(lock_); true) {
    if (state != State::kUnconnected) return Error(state == State::kConnected ? EISCONN : EINVAL);
    state.store(State::kConnecting, relaxed);
  }
  server.state.store(State::kConnecting, relaxed);
  server.set_peer(Ref(*this));
  return {};
}

void Sock::finish_connecting() {
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kConnected);
  writable.wake_all(kOutputReady);
}

Result<> Sock::await_backlog(Blocking& blocking) {
  auto is_settled = [&] { return !backlog_is_full() || !takes_connections(); };
  if (!is_settled()) TRY(blocking.until(writable, is_settled));
  return takes_connections() ? Result<>() : Error(ECONNREFUSED);
}

Result<> Sock::connect(Sock& listener, Ref<Sock> server, Blocking& blocking) {
  TRY(listener.await_backlog(blocking));
  TRY(begin_connecting(*server));
  AtExit give_up([&] {
    server->set_peer(nullptr);
    state = State::kUnconnected;
    writable.wake_all();
  });
  while (!TRY(listener.offer(*server, Overflow::kDecline))) TRY(listener.await_backlog(blocking));
  give_up.dismiss();
  set_peer(std::move(server));
  finish_connecting();
  return {};
}

Result<> Sock::request(Sock& listener, Ref<Sock> server) {
  TRY(begin_connecting(*server));
  Sock& other = *server;
  set_peer(std::move(server));
  Result<bool> admitted = listener.offer(other, Overflow::kQueue);
  if (!admitted) other.refuse_request(admitted.error());
  if (*admitted) finish_connecting();
  return {};
}

// Requests.

void Sock::admit_requests() {
  for (;;) {
    Borrowed<Sock> client;
    if (Holding holding(lock_); true) {
      has_requests_.store(!requests_.empty(), relaxed);
      if (requests_.empty() || backlog_is_full() || !takes_connections()) return;
      Sock& connection = *requests_.pop_front();
      client = connection.peer();
      admit(connection);
    }
    client->finish_connecting();
    readable.wake_one(kInputReady);
  }
}

void Sock::refuse_request(int reason) {
  Borrowed<Sock> client = peer();
  set_peer(nullptr);
  client->set_peer(nullptr);
  client->fail_to_connect(reason);
}

bool Sock::cancel_request() {
  Sock* listener = state.load(acquire) == State::kConnecting ? listener_.load(relaxed) : nullptr;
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

void Sock::fail_to_connect(int reason) {
  error = reason;
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kUnconnected);
  shut(true, true);
}

// Deferred connections.

void Sock::stop_deferring() {
  Sock* listener = listener_.load(relaxed);
  if (!listener) return;
  if (Holding holding(listener->lock_); true) {
    if (state != State::kConnected || listener_.load(relaxed) != listener) return;
    listener->deferred_.remove(this);
    listener->deferred_count_--;
    listener->add_pending(*this);
  }
  listener->readable.wake_one(kInputReady);
}

void Sock::end_deferrals(Nanoseconds now) {
  auto next_due = [&] {
    Holding holding(lock_);
    Sock* oldest = deferred_.front();
    return oldest && oldest->deferred_until <= now ? oldest : nullptr;
  };
  while (Sock* connection = next_due()) connection->stop_deferring();
}

// Accepting.

Ref<Sock> Sock::next_connection() {
  if (!has_connections()) return nullptr;
  Holding holding(lock_);
  if (pending_.empty()) return nullptr;
  pending_count_.store(pending_count_ - 1, release);
  return Ref<Sock>::adopt(pending_.pop_front());
}

Result<Ref<Sock>> Sock::accept(Blocking& blocking) {
  for (;;) {
    if (state != State::kListening) return Error(EINVAL);
    if (Ref<Sock> connection = next_connection()) {
      if (blocking.has_waited() && has_connections()) readable.wake_one(kInputReady);
      return connection;
    }
    if (receive_shut && blocking.may_wait()) return Error(EINVAL);
    TRY(blocking.until(readable, [&] { return has_connections() || !takes_connections(); }));
  }
}

void Sock::put_back(Ref<Sock> connection) {
  if (Holding holding(lock_); state == State::kListening) {
    pending_.push_front(connection.leak());
    pending_count_.store(pending_count_ + 1, release);
  }
  connection ? connection->close(Close::kAbrupt) : readable.wake_one(kInputReady);
}

void Sock::refuse_waiting_connections() {
  auto next_request = [&] {
    Holding holding(lock_);
    Sock* request = requests_.pop_front();
    if (request) request->listener_.store(nullptr, relaxed);
    return Ref<Sock>::adopt(request);
  };
  while (Ref<Sock> request = next_request()) request->refuse_request(ECONNREFUSED);
  end_deferrals(kForever);
  while (Ref<Sock> connection = next_connection()) connection->close(Close::kAbrupt);
}
