// The port and the states of a TCP connection.
#include "kernel/net/tcp/tcp_sock.hh"

namespace {

// A bit for each port whose listener has gone, and may have left connections behind. Ports share a
// line here only if they share a bucket of the table.
struct alignas(kCacheLine) VacatedPorts {
  std::array<std::atomic<u8>, (UINT16_MAX + 1) / InetSock::kBuckets / 8> bits;
};
std::array<VacatedPorts, InetSock::kBuckets> vacated;

std::pair<std::atomic<u8>&, u8> vacated_bit(u16 port) {
  unsigned index = port / vacated.size();
  return {vacated[port % vacated.size()].bits[index / 8], 1 << index % 8};
}

}  // namespace

// The port.

Result<> TcpSock::bind(Endpoint wanted) {
  if (state == State::kConnected && tcp_state() == kTcpClose) give_up_ephemeral();
  return InetSock::bind(wanted);
}

void TcpSock::note_vacated() const {
  auto [byte, bit] = vacated_bit(local.port);
  byte |= bit;
}

void TcpSock::unbind() {
  if (has_accepted_ && bound()) note_vacated();
  InetSock::unbind();
}

// A listener keeps its port for the connections that it has accepted. Only once it has gone must
// they be looked for, as must those that the network stack has given a port.
bool TcpSock::is_taken_by_connection(Endpoint wanted) const {
  auto [byte, bit] = vacated_bit(wanted.port);
  bool is_vacated = byte.load(relaxed) & bit;
  if (!is_vacated && !(ethernet && ethernet->has_connection_from(wanted.port))) return false;
  bool any = false, taken = false;
  for_each([&](InetSock& other) {
    if (other.type != SOCK_STREAM || other.bound() || other.local.port != wanted.port) return;
    if (!other.has_port()) return;
    any = true;
    taken = taken || clashes_with(other, wanted.address, true);
  });
  if (!any) byte &= ~bit;
  return taken;
}

// States.

TcpState TcpSock::tcp_state() const {
  switch (state) {
    case State::kListening: return kTcpListen;
    case State::kConnecting: return kTcpSynSent;
    case State::kConnected:
      if (was_reset_) return kTcpClose;
      if (has_ended_input_) return send_shut ? kTcpClose : kTcpCloseWait;
      return send_shut ? kTcpFinWait2 : kTcpEstablished;
    default: return kTcpClose;
  }
}

void TcpSock::fail_to_connect(int reason) {
  give_up_ephemeral();
  error = reason;
  State connecting = State::kConnecting;
  state.compare_exchange_strong(connecting, State::kUnconnected);
  shut(true, true);
}

void TcpSock::clear_shutdown() {
  for (std::atomic<bool>* flag : {&receive_shut, &send_shut, &has_ended_input_, &was_reset_})
    flag->store(false, relaxed);
  needs_slow_path = false;
}

void TcpSock::end_input() {
  has_ended_input_.store(true, relaxed);
  shut(true, false);
}

// A reset that follows the end of the data is reported to a sender only, and one that follows both
// ends to nobody.
void TcpSock::reset(int reason) {
  TcpState before = tcp_state();
  if (before != kTcpClose || unacknowledged())
    error = reason == ECONNRESET && before == kTcpCloseWait ? EPIPE : reason;
  was_reset_.store(true, relaxed);
  shut(true, true);
}

void TcpSock::peer_closed(Close manner) {
  if (cancel_request()) return;
  manner == Close::kAbrupt ? reset(ECONNRESET) : end_input();
}

// Windows. On this machine, the bytes of the stream that lie beyond the window count as not yet
// sent.

u32 TcpSock::outstanding() const {
  u32 size = stream.size();
  return size - std::min(size, tcp.window);
}

u32 TcpSock::unread() const { return stream.size() - (has_local_peer ? outstanding() : 0); }

TcpSock::Progress TcpSock::progress() {
  return {
      .unsent = outstanding(), .window = tcp.window - unread(), .congestion_window = tcp.window};
}

void TcpSock::peer_settings_changed() {
  Borrowed<TcpSock> other = peer();
  if (!other || !tcp.send_buffer) return;
  other->stream.set_capacity(tcp.send_buffer + other->tcp.window);
  writable.wake_all(kOutputReady);
}
