// The options that sockets of every family have: SOL_SOCKET.
#include "kernel/log/unimplemented.hh"
#include "kernel/net/socket/ancillary.hh"
#include "kernel/net/socket/socket.hh"
#include "kernel/task/task.hh"

namespace {

// Linux's limits. It doubles a buffer size that a program asks for, to allow for overhead.
constexpr u32 kLeastSendBuffer = 4608, kLeastReceiveBuffer = 2304;
constexpr int kHighestOrdinaryPriority = 6;

constexpr std::array kSwitches = {SO_DEBUG,     SO_REUSEADDR, SO_DONTROUTE,  SO_BROADCAST,
                                  SO_KEEPALIVE, SO_OOBINLINE, SO_REUSEPORT,  SO_PASSCRED,
                                  SO_NO_CHECK,  SO_TIMESTAMP, SO_TIMESTAMPNS};
constexpr std::array kReadOnly = {SO_DOMAIN, SO_TYPE,     SO_PROTOCOL, SO_ACCEPTCONN,
                                  SO_ERROR,  SO_SNDLOWAT, SO_PEERCRED};

Error unknown_option() {
  return UNIMPLEMENTED(
      ENOPROTOOPT, "getsockopt setsockopt",
      "socket options for filters, marks, devices, pacing, polling and peek offsets");
}

Result<Nanoseconds> load_timeout(const OptionIn& value) {
  timeval time = TRY(value.load<timeval>());
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Error(EDOM);
  if (time.tv_sec < 0) return 0;
  Nanoseconds timeout = TRY(to_nanoseconds(time));
  return timeout ? timeout : kForever;
}

timeval describe_timeout(Nanoseconds timeout) {
  return to_timeval(timeout == kForever ? 0 : timeout);
}

bool is_privileged() { return current_task().credentials().can(CAP_NET_ADMIN); }

// In the name of SO_SNDBUFFORCE or SO_RCVBUFFORCE, root may go beyond the usual limit.
Result<u32> buffer_size(int wanted, bool forced, u32 least) {
  constexpr int kLargest = 1 << 29;
  if (forced && !is_privileged()) return Error(EPERM);
  u32 size = forced ? std::clamp(wanted, 0, kLargest) : std::min<u32>(wanted, kDefaultSocketBuffer);
  return std::max(2 * size, least);
}

}  // namespace

Result<> OptionOut::store_bytes(std::span<const u8> bytes) const {
  size_t size = std::min(room_, bytes.size());
  if (level_ != SOL_SOCKET) TRY(capacity_.store(size));  // the protocols store this first
  if (size) TRY(to_.write(bytes.data(), size));
  return capacity_.store(size);
}

Result<> Socket::report_error(const OptionOut& value) {
  int error = sock().take_error();
  Result<> stored = value.store(error);
  if (!stored && error) sock().error = error;
  return stored;
}

Result<> Socket::get_option(int /*level*/, int name, const OptionOut& value) {
  if (std::ranges::count(kSwitches, name)) return value.store(int{options_.is_on(name)});
  switch (name) {
    case SO_DOMAIN: return value.store(int{family_});
    case SO_TYPE: return value.store(int{type_});
    case SO_PROTOCOL: return value.store(int{protocol_});
    case SO_ACCEPTCONN: return value.store(int{sock().state == Sock::State::kListening});
    case SO_ERROR: return report_error(value);
    case SO_PEERCRED: return value.store(for_caller(peer_identity()));
    case SO_SNDBUF: return value.store(options_.send_buffer);
    case SO_RCVBUF: return value.store(options_.receive_buffer);
    case SO_SNDLOWAT: return value.store(1);
    case SO_RCVLOWAT: return value.store(options_.receive_low_water);
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW: return value.store(describe_timeout(options_.send_timeout));
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW: return value.store(describe_timeout(options_.receive_timeout));
    case SO_PRIORITY: return value.store(options_.priority);
    case SO_LINGER: return value.store(options_.lingering);
    case SO_SNDBUFFORCE:
    case SO_RCVBUFFORCE: return Error(ENOPROTOOPT);
  }
  return unknown_option();
}

Result<> Socket::set_switch(int name, bool on) {
  if (std::ranges::count(kReadOnly, name)) return Error(ENOPROTOOPT);
  if (!std::ranges::count(kSwitches, name)) return unknown_option();
  bool is_inet = family_ == AF_INET || family_ == AF_INET6;
  if (on && name == SO_DEBUG && !is_privileged()) return Error(EACCES);
  if (on && name == SO_REUSEPORT && !is_inet) return Error(EOPNOTSUPP);
  if (name == SO_TIMESTAMP || name == SO_TIMESTAMPNS) {
    if (on && is_inet && type_ == SOCK_STREAM)
      return UNIMPLEMENTED(ENOPROTOOPT, "setsockopt", "timestamps on TCP sockets");
    options_.turn(SO_TIMESTAMP, false);
    options_.turn(SO_TIMESTAMPNS, false);
  }
  options_.turn(name, on);

  return {};
}

Result<> Socket::set_option(int level, int name, const OptionIn& value) {
  if (level != SOL_SOCKET) return Error(EOPNOTSUPP);
  int number = TRY(value.load<int>());
  switch (name) {
    case SO_SNDBUF:
    case SO_SNDBUFFORCE:
      options_.send_buffer = TRY(buffer_size(number, name == SO_SNDBUFFORCE, kLeastSendBuffer));
      break;
    case SO_RCVBUF:
    case SO_RCVBUFFORCE:
      options_.receive_buffer =
          TRY(buffer_size(number, name == SO_RCVBUFFORCE, kLeastReceiveBuffer));
      break;
    case SO_RCVLOWAT:
      options_.receive_low_water = number < 0 ? INT32_MAX : std::max(number, 1);
      break;
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW: options_.send_timeout = TRY(load_timeout(value)); break;
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW: options_.receive_timeout = TRY(load_timeout(value)); break;
    // It chooses among an interface's queues, and like Linux's loopback, each here has none.
    case SO_PRIORITY:
      if (static_cast<u32>(number) > kHighestOrdinaryPriority && !is_privileged())
        return Error(EPERM);
      options_.priority = number;
      break;
    case SO_LINGER: {
      auto [on, seconds] = TRY(value.load<linger>());
      options_.lingering = {on != 0, on ? seconds : options_.lingering.l_linger};
      break;
    }
    default: TRY(set_switch(name, number));
  }
  options_changed();
  return {};
}
