// The options of TCP sockets.
#include <asm/byteorder.h>
#include <linux/sockios.h>
#include <linux/tcp.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/net/tcp/tcp_socket.hh"

namespace {

constexpr int kLeastSegment = 88, kHeaders = 40;

using AlgorithmName = std::array<char, 16>;
constexpr AlgorithmName kReno = {"reno"}, kCubic = {"cubic"};

Error unknown_option() {
  return UNIMPLEMENTED(ENOPROTOOPT, "getsockopt setsockopt",
                       "TCP options for fast open, signatures, repair, retries and window limits");
}

Result<int> in_range(int number, int least, int most) {
  if (number < least || number > most) return Error(EINVAL);
  return number;
}

// Linux counts the time in repeats of its SYN-ACK, each of which waits twice as long as the last.
int round_to_repeats(int seconds) {
  constexpr int kLongestWait = 120, kMostRepeats = 255;
  int total = 0;
  for (int wait = 1, repeats = 0; total < seconds && repeats < kMostRepeats; repeats++) {
    total += wait;
    wait = std::min(2 * wait, kLongestWait);
  }
  return total;
}

}  // namespace

// On this machine one stream holds both what the sender's buffer would, and the receiver's.
void TcpSocket::size_buffer() {
  sock().tcp.send_buffer = options_.send_buffer;
  Borrowed<TcpSock> peer = sock().peer();
  if (!peer) return;
  if (!sock().has_local_peer)
    return peer->stream.set_capacity(
        std::clamp(options_.send_buffer, kDefaultSocketBuffer / 8, kDefaultSocketBuffer));
  peer->stream.set_capacity(options_.send_buffer + peer->tcp.window);
}

void TcpSocket::options_changed() {
  constexpr u32 kLargestWindow = 6 << 20;
  StreamSocket::options_changed();
  options_.receive_low_water = std::min(options_.receive_low_water, kLargestWindow / 2);
  TcpSock::TcpSettings& settings = sock().tcp;
  settings.window =
      std::max(std::min(options_.receive_buffer, kLargestWindow), options_.receive_low_water);
  settings.keeps_alive = options_.is_on(SO_KEEPALIVE);
  settings.lingers = options_.lingering.l_onoff;
  size_buffer();
  Borrowed<TcpSock> peer = sock().peer();
  if (!peer) return;
  sock().writable.wake_all(kOutputReady);
  peer->peer_settings_changed();
}

int TcpSocket::segment_size() const {
  constexpr int kUnknownPath = 536;
  int wanted = sock().tcp.largest_segment;
  if (!sock().peer()) return wanted ?: kUnknownPath;
  int fitting = mtu_to(sock().remote.address) - kHeaders;
  if (is_remote() && sock().remote.address.is_ipv6()) fitting = TcpSock::kIpv6Segment;
  return std::min(wanted ?: fitting, fitting);
}

Result<> TcpSocket::report_state(const OptionOut& value) const {
  tcp_info info = {.tcpi_state = sock().tcp_state()};
  if (info.tcpi_state == kTcpListen) {
    info.tcpi_unacked = sock().accept_queue.size();
    info.tcpi_sacked = sock().accept_queue.backlog();
    return value.store(info);
  }
  info.tcpi_snd_mss = info.tcpi_rcv_mss = info.tcpi_advmss = segment_size();
  if (Borrowed<TcpSock> peer = sock().peer()) {
    info.tcpi_pmtu = mtu_to(sock().remote.address);
    info.tcpi_rcv_space = sock().tcp.window;
    TcpSock::Progress progress = peer->progress();
    info.tcpi_notsent_bytes = progress.unsent;
    info.tcpi_unacked = (progress.in_flight + info.tcpi_snd_mss - 1) / info.tcpi_snd_mss;
    info.tcpi_snd_cwnd = std::max(progress.congestion_window / info.tcpi_snd_mss, 1U);
    info.tcpi_snd_wnd = progress.window;
    info.tcpi_retransmits = progress.retransmissions;
    info.tcpi_rtt = progress.round_trip / kMicrosecond;
    info.tcpi_rto = progress.timeout / kMicrosecond;
  }
  return value.store(info);
}

Result<long> TcpSocket::ioctl(u32 request, u64 argument) {
  if (request != SIOCOUTQNSD) return StreamSocket::ioctl(request, argument);
  if (sock().state == Sock::State::kListening) return Error(EINVAL);
  Borrowed<TcpSock> peer = sock().peer();
  return answer(argument, peer ? peer->progress().unsent : 0);
}

Result<int> TcpSocket::tcp_option(int name) const {
  const TcpSock::TcpSettings& settings = sock().tcp;
  switch (name) {
    case TCP_NODELAY: return settings.no_delay;
    case TCP_CORK: return settings.corked;
    case TCP_QUICKACK: return !settings.delays_acknowledgements;
    case TCP_KEEPIDLE: return settings.idle_seconds;
    case TCP_KEEPINTVL: return settings.probe_seconds;
    case TCP_KEEPCNT: return settings.probes;
    case TCP_USER_TIMEOUT: return settings.user_timeout_milliseconds;
    case TCP_DEFER_ACCEPT: return settings.deferral_seconds;
    case TCP_MAXSEG: return segment_size();
    default: return unknown_option();
  }
}

Result<> TcpSocket::get_option(int level, int name, const OptionOut& value) {
  if (level != IPPROTO_TCP) return InetSocket::get_option(level, name, value);
  if (name == TCP_INFO) return report_state(value);
  if (name == TCP_CONGESTION)
    return value.store(sock().tcp.asks_for_cubic && !is_remote() ? kCubic : kReno);
  return value.store(TRY(tcp_option(name)));
}

// lwIP's algorithm is Reno. On loopback nothing is ever lost or delayed, so no algorithm would act,
// and Linux's usual one is as good a name.
Result<> TcpSocket::set_congestion_control(const OptionIn& value) {
  if (!value.size()) return Error(EINVAL);
  AlgorithmName name{};
  for (size_t index = 0; index < std::min(value.size(), name.size() - 1); index++) {
    if (!(name[index] = TRY((value.text() + index).load()))) break;
  }
  if (name != kReno && (name != kCubic || is_remote()))
    return UNIMPLEMENTED(ENOENT, "setsockopt",
                         "congestion control other than Reno, to other machines");
  sock().tcp.asks_for_cubic = name == kCubic;
  return {};
}

Result<> TcpSocket::defer_accepting(int seconds) {
  if (seconds > 0 && !deferral_timer_.load(relaxed)) {
    DeferralTimer *timer = TRY(or_no_memory(new DeferralTimer(sock()))), *none = nullptr;
    deferral_timer_.compare_exchange_strong(none, timer) ? timer->start(monotonic_now() + kSecond)
                                                         : delete timer;
  }
  sock().tcp.deferral_seconds = round_to_repeats(seconds);
  return {};
}

Result<> TcpSocket::set_tcp_option(int name, int number) {
  TcpSock::TcpSettings& settings = sock().tcp;
  switch (name) {
    case TCP_NODELAY: settings.no_delay = number; break;
    case TCP_CORK: settings.corked = number; break;
    case TCP_QUICKACK: settings.delays_acknowledgements = !number; break;
    case TCP_KEEPIDLE: settings.idle_seconds = TRY(in_range(number, 1, INT16_MAX)); break;
    case TCP_KEEPINTVL: settings.probe_seconds = TRY(in_range(number, 1, INT16_MAX)); break;
    case TCP_KEEPCNT: settings.probes = TRY(in_range(number, 1, INT8_MAX)); break;
    case TCP_USER_TIMEOUT:
      settings.user_timeout_milliseconds = TRY(in_range(number, 0, INT32_MAX));
      break;
    case TCP_MAXSEG:
      settings.largest_segment = number ? TRY(in_range(number, kLeastSegment, INT16_MAX)) : 0;
      break;
    case TCP_DEFER_ACCEPT: return defer_accepting(number);
    case TCP_INFO: return Error(ENOPROTOOPT);
    default: return unknown_option();
  }
  return {};
}

Result<> TcpSocket::set_option(int level, int name, const OptionIn& value) {
  if (level != IPPROTO_TCP) return InetSocket::set_option(level, name, value);
  if (name == TCP_CONGESTION) return set_congestion_control(value);
  TRY(set_tcp_option(name, TRY(value.load<int>())));
  if (Borrowed<TcpSock> peer = sock().peer()) peer->peer_settings_changed();
  return {};
}
