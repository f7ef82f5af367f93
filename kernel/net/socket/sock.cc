#include "kernel/net/socket/sock.hh"

#include "kernel/sched/steps.hh"

void Sock::set_peer(Ref<Sock> peer) {
  if (peer || peer_.load(relaxed)) Ref<Sock>::adopt(peer_.exchange(peer.leak()));
}

Result<> Sock::start_listening() {
  State old = state;
  if (old == State::kUnconnected && state.compare_exchange_strong(old, State::kListening))
    return {};
  if (old == State::kListening) return {};
  return Error(EINVAL);
}

Result<> Sock::begin_connecting(Sock& server) {
  if (State old = State::kUnconnected; !state.compare_exchange_strong(old, State::kConnecting))
    return Error(old == State::kConnected ? EISCONN : EINVAL);
  server.state.store(State::kConnecting, relaxed);
  server.set_peer(Ref(*this));
  return {};
}

void Sock::finish_connecting() {
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kConnected);
  writable.wake_all(kOutputReady);
}

void Sock::shut(bool receiving, bool sending) {
  if (receiving && !receive_shut) receive_shut.store(true, release);
  if (sending && !send_shut) send_shut.store(true, release);
  state_changed();
}

void Sock::state_changed() {
  readable.wake_all();
  writable.wake_all();
}

void Sock::close(Close manner) {
  unbind();
  bool was_listening = state.exchange(State::kClosed) == State::kListening;
  shut(true, true);
  if (was_listening) run_in_steps([self = Ref(*this)] { return self->refuse_some_connections(); });
  if (has_input()) {
    manner = Close::kAbrupt;
    discard_input();
  }
  if (Borrowed<Sock> other = peer(); other && !is_datagram()) other->peer_closed(manner);
  set_peer(nullptr);
}
