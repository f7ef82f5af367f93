// How a connection reaches a listener. Most go straight to its accept queue, and two kinds wait on
// lists of their own first:
//
// - A request has found the backlog full. Its client is still connecting, as if its SYN had been
//   dropped.
// - A deferred connection is made, but is kept from accept() until it has input: TCP_DEFER_ACCEPT.
//
// Lock order: TcpSock::waiting_, the accept queue.
#include "kernel/net/tcp/tcp_sock.hh"

namespace {

constexpr unsigned kStep = AcceptQueue<TcpSock>::kRefusalsInOneStep;

class LocalSock final : public TcpSock, public SlabAllocated<LocalSock> {};

// The listener's end of a connection, under TCP_DEFER_ACCEPT.
class DeferredSock final : public TcpSock, public SlabAllocated<DeferredSock> {
  void data_ready() override {
    stop_deferring();
    TcpSock::data_ready();
  }
  void state_changed() override {
    stop_deferring();
    TcpSock::state_changed();
  }
};

}  // namespace

Result<Ref<TcpSock>> TcpSock::create() { return create_as<LocalSock>(); }

Result<Ref<TcpSock>> TcpSock::spawn(Endpoint own, Endpoint other) const {
  Ref<TcpSock> sock;
  if (u16 seconds = tcp.deferral_seconds) [[unlikely]] {
    sock = TRY(create_as<DeferredSock>());
    sock->deferred_until_ = monotonic_now() + seconds * kSecond;
  } else {
    sock = TRY(create());
  }
  sock->local = own, sock->remote = other;
  sock->bound_address_ = own.address;
  sock->settings = settings;
  sock->tcp = tcp;
  sock->tcp.deferral_seconds = 0;
  sock->user = user;
  return sock;
}

// Starting and stopping.

Result<> TcpSock::listen(unsigned backlog) {
  if (state == State::kUnconnected && has_accepted_) {
    note_vacated();
    if (is_taken_by_connection({bound_address_, local.port})) return Error(EADDRINUSE);
  }
  if (ethernet) TRY(accept_queue.add_lanes());
  accept_queue.set_backlog(backlog);
  acceptor_core_.store(this_core(), relaxed);
  TRY(listen_alone());
  admit_requests();
  return {};
}

void TcpSock::stop_listening() {
  State listening = State::kListening;
  if (!state.compare_exchange_strong(listening, State::kUnconnected)) return;
  state_changed();
  while (refuse_some_connections()) yield_point();
  give_up_ephemeral();
}

bool TcpSock::refuse_some_connections() {
  for (unsigned count = 0; count < kStep; count++) {
    Ref<TcpSock> request;
    if (auto waiting = waiting_.lock(); !waiting->requests.empty()) {
      request = Ref<TcpSock>::adopt(waiting->requests.pop_front());
      request->listener_.store(nullptr, relaxed);
    }
    if (!request) return end_some_deferrals(kForever) || accept_queue.refuse_some();
    request->refuse_request(ECONNREFUSED);
  }
  return true;
}

// Arriving.

Result<> TcpSock::connect_locally() {
  Borrowed<TcpSock> listener = find_listener(remote, local);
  if (!listener) return fail_to_connect(ECONNREFUSED), Result<>();
  Ref<TcpSock> server = TRY(listener->spawn(remote, local));
  server->has_local_peer = true;
  TRY(begin_connecting(*server));
  TcpSock& other = *server;
  set_peer(std::move(server));
  Result<bool> admitted = listener->offer(other, Overflow::kWait);
  if (!admitted) other.refuse_request(admitted.error());
  if (*admitted) finish_connecting();
  return {};
}

Result<bool> TcpSock::offer(TcpSock& connection, Overflow overflow) {
  if (!connection.deferred_until_) [[likely]] {
    if (overflow == Overflow::kAdmit) return TRY(accept_queue.add_to_lane(connection)), true;
    if (TRY(accept_queue.offer(connection))) return true;
  }
  auto waiting = waiting_.lock();
  if (!accept_queue.is_open()) return Error(ECONNREFUSED);
  has_requests_.store(true, relaxed);  // before has_room(), so that the next accept() sees it
  if (overflow == Overflow::kAdmit || accept_queue.has_room())
    return admit(*waiting, Ref(connection)), true;
  connection.listener_.store(this, relaxed);
  waiting->requests.push_back(Ref(connection).leak());
  return false;
}

void TcpSock::admit(Waiting& waiting, Ref<TcpSock> connection) {
  bool defers = connection->deferred_until_ && waiting.deferred_count <= accept_queue.backlog();
  connection->listener_.store(defers ? this : nullptr, relaxed);
  if (!defers) return accept_queue.add(std::move(connection));
  connection->state.store(State::kConnected, release);  // pairs with cancel_request()
  waiting.deferred.push_back(connection.leak());
  waiting.deferred_count++;
}

// Requests.

void TcpSock::note_accepted(Blocking& blocking) {
  if (!has_accepted_) has_accepted_ = true;
  if (settings.reuses_port && acceptor_core_.load(relaxed) != this_core())
    acceptor_core_.store(this_core(), relaxed);
  if (has_requests_.load(relaxed) && blocking.pause()) admit_requests();
}

// The caller holds the socket, since this may sleep.
void TcpSock::admit_requests() {
  for (;; yield_point()) {
    Borrowed<TcpSock> client;
    if (auto waiting = waiting_.lock(); true) {
      has_requests_.store(!waiting->requests.empty(), relaxed);
      if (waiting->requests.empty() || !accept_queue.is_open() || !accept_queue.has_room()) return;
      auto connection = Ref<TcpSock>::adopt(waiting->requests.pop_front());
      client = connection->peer();
      admit(*waiting, std::move(connection));
    }
    client->finish_connecting();
  }
}

void TcpSock::refuse_request(int reason) {
  Borrowed<TcpSock> client = peer();
  set_peer(nullptr);
  client->set_peer(nullptr);
  client->fail_to_connect(reason);
}

bool TcpSock::cancel_request() {
  // Acquire: pairs with admit().
  Borrowed<TcpSock> listener =
      state.load(acquire) == State::kConnecting ? listener_.load(relaxed) : nullptr;
  if (!listener) return false;
  if (auto waiting = listener->waiting_.lock(); true) {
    if (state != State::kConnecting || listener_.load(relaxed) != listener.get()) return false;
    waiting->requests.remove(this);
    listener_.store(nullptr, relaxed);
  }
  refuse_request(ECONNRESET);
  unref();
  return true;
}

// Deferred connections.

void TcpSock::end_deferral(Waiting& waiting, TcpSock& connection) {
  waiting.deferred.remove(&connection);
  waiting.deferred_count--;
  connection.listener_.store(nullptr, relaxed);
  accept_queue.add(Ref<TcpSock>::adopt(&connection));
}

void TcpSock::stop_deferring() {
  Borrowed<TcpSock> listener = listener_.load(relaxed);
  if (!listener) return;
  auto waiting = listener->waiting_.lock();
  if (state == State::kConnected && listener_.load(relaxed) == listener.get())
    listener->end_deferral(*waiting, *this);
}

bool TcpSock::end_some_deferrals(Nanoseconds now) {
  auto waiting = waiting_.lock();
  for (unsigned count = 0; count < kStep; count++) {
    TcpSock* oldest = waiting->deferred.front();
    if (!oldest || oldest->deferred_until_ > now) return false;
    end_deferral(*waiting, *oldest);
  }
  return true;
}
