// Connecting Unix sockets. The client makes both ends, and leaves the server's with the listener.
#include "kernel/net/unix/unix_sock.hh"

Result<Ref<UnixSock>> UnixSock::spawn() {
  Ref<UnixSock> sock;
  if (type == SOCK_STREAM) {
    sock = TRY(UnixStreamSock::create());
  } else {
    sock = TRY(make_ref<UnixDatagramSock>(type));
  }
  sock->name_.assign(name());
  sock->naming_.store(true, relaxed);
  sock->named_.store(true, relaxed);
  sock->holder_.store(this, relaxed);
  sock->wants_credentials = sock->needs_slow_path = wants_credentials;
  return sock;
}

Result<> UnixSock::await_backlog(Blocking& blocking) {
  auto is_settled = [&] { return !accept_queue.is_full() || !accept_queue.is_open(); };
  if (!is_settled()) TRY(blocking.until(writable, is_settled));
  return accept_queue.is_open() ? Result<>() : Error(ECONNREFUSED);
}

Result<> UnixSock::connect(UnixSock& listener, const ucred& identity, Blocking& blocking) {
  Ref<UnixSock> server = TRY(listener.spawn());
  server->peer_identity = identity;
  TRY(listener.await_backlog(blocking));
  TRY(begin_connecting(*server));
  AtExit give_up([&] {
    server->set_peer(nullptr);
    state = State::kUnconnected;
    writable.wake_all();
  });
  while (!TRY(listener.accept_queue.offer(*server))) TRY(listener.await_backlog(blocking));
  give_up.dismiss();
  peer_identity = listener.peer_identity;
  set_peer(std::move(server));
  finish_connecting();
  return {};
}

void UnixSock::peer_closed(Close manner) {
  if (manner == Close::kAbrupt) error = ECONNRESET;
  shut(true, true);
}
