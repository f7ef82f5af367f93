// The state of a port, and closing it.
#include "kernel/net/socket/sock.hh"

void Sock::set_peer(Ref<Sock> peer) {
  if (peer || peer_.load(relaxed)) Ref<Sock>::adopt(peer_.exchange(peer.leak()));
}

u32 Sock::input_events() const {
  u32 events = error ? POLLERR : 0;
  if (receive_shut) events |= kInputReady | POLLRDHUP | (send_shut ? POLLHUP : 0);
  if (urgent_count_.load(relaxed)) [[unlikely]]
    return events | events_with_urgent_byte();
  if (state == State::kListening ? has_connections() : has_input()) events |= kInputReady;
  return events;
}

void Sock::shut(bool receiving, bool sending) {
  if (receiving) receive_shut.store(true, release);
  if (sending) send_shut.store(true, release);
  was_shut();
}

void Sock::was_shut() {
  readable.wake_all();
  writable.wake_all();
  if (type != SOCK_STREAM) datagrams.drained.wake_all();
}

void Sock::close(Close manner) {
  unbind();
  bool was_listening;
  if (Holding holding(lock_); true)
    was_listening = state.exchange(State::kClosed) == State::kListening;
  shut(true, true);
  if (was_listening) refuse_waiting_connections();
  if (has_input()) {
    manner = Close::kAbrupt;
    discard_input();
  }
  if (Borrowed<Sock> other = peer(); other && !is_datagram()) other->peer_closed(manner);
  set_peer(nullptr);
}

void Sock::discard_input() { type == SOCK_STREAM ? stream.discard_all() : datagrams.discard_all(); }
