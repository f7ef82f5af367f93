// The options of the levels IPPROTO_IP and IPPROTO_IPV6.
#include "kernel/log/unimplemented.hh"
#include "kernel/net/inet/inet_socket.hh"

namespace {

Error unknown_ipv4_option() {
  return UNIMPLEMENTED(
      ENOPROTOOPT, "getsockopt setsockopt",
      "IP options for multicast, the path's MTU, foreign addresses and header options");
}

Error unknown_ipv6_option() {
  return UNIMPLEMENTED(ENOPROTOOPT, "getsockopt setsockopt",
                       "IPv6 options for multicast, the path's MTU, flows and extension headers");
}

// Those that are only on or off.
bool* ipv4_switch(InetSock::Settings& settings, int name) {
  switch (name) {
    case IP_PKTINFO: return &settings.ipv4.receive_options.packet_info;
    case IP_RECVTTL: return &settings.ipv4.receive_options.time_to_live;
    case IP_RECVTOS: return &settings.ipv4.receive_options.type_of_service;
    case IP_RECVERR: return &settings.ipv4.wants_errors;
    default: return nullptr;
  }
}

bool* ipv6_switch(InetSock::Settings& settings, int name) {
  switch (name) {
    case IPV6_RECVPKTINFO: return &settings.ipv6.receive_options.packet_info;
    case IPV6_RECVHOPLIMIT: return &settings.ipv6.receive_options.time_to_live;
    case IPV6_2292HOPLIMIT: return &settings.ipv6.receive_options.old_hop_limit;
    case IPV6_RECVTCLASS: return &settings.ipv6.receive_options.type_of_service;
    case IPV6_RECVERR: return &settings.ipv6.wants_errors;
    case IPV6_V6ONLY: return &settings.is_ipv6_only;
    default: return nullptr;
  }
}

// Minus one asks for the usual value.
Result<u8> mark_from(int wanted, int least, u8 usual) {
  if (wanted == -1) return usual;
  if (wanted < least || wanted > UINT8_MAX) return Error(EINVAL);
  return wanted;
}

// As Linux ranks them: bulk for throughput, and interactive for low delay.
int priority_of(u8 type_of_service) {
  static constexpr std::array<u8, 4> kPriorities = {0, 2, 6, 4};
  return kPriorities[type_of_service >> 3 & 3];
}

}  // namespace

// TCP keeps the bits that tell of congestion for itself.
u8 InetSocket::permitted_service(u8 wanted) const {
  constexpr u8 kCongestionBits = 3;
  return type() == SOCK_STREAM ? wanted & ~kCongestionBits : wanted;
}

Result<int> InetSocket::ipv4_option(int name) const {
  if (bool* on = ipv4_switch(sock().settings, name)) return *on;
  if (name == IP_TTL) return sock().settings.ipv4.ip.time_to_live;
  if (name == IP_TOS) return sock().settings.ipv4.ip.type_of_service;
  if (name != IP_MTU) return unknown_ipv4_option();
  if (sock().state != Sock::State::kConnected) return Error(ENOTCONN);
  return mtu_to(sock().remote.address);
}

Result<int> InetSocket::ipv6_option(int name) const {
  if (bool* on = ipv6_switch(sock().settings, name)) return *on;
  if (name == IPV6_UNICAST_HOPS) return sock().settings.ipv6.ip.time_to_live;
  if (name == IPV6_TCLASS) return sock().settings.ipv6.ip.type_of_service;
  return unknown_ipv6_option();
}

Result<> InetSocket::set_ipv4_option(int name, const OptionIn& value) {
  IpFields& ip = sock().settings.ipv4.ip;
  int number = 0;
  if (value.size())
    number = value.size() < sizeof(int) ? TRY(value.load<u8>()) : TRY(value.load<int>());
  if (bool* on = ipv4_switch(sock().settings, name)) {
    *on = number;
  } else if (name == IP_TTL) {
    ip.time_to_live = TRY(mark_from(number, 1, IpFields().time_to_live));
  } else if (name == IP_TOS) {
    u8 service = permitted_service(number);
    if (std::exchange(ip.type_of_service, service) != service)
      options_.priority = priority_of(service);
  } else if (name != IP_OPTIONS || value.size()) {
    return name == IP_MTU ? Error(ENOPROTOOPT) : unknown_ipv4_option();
  }
  return {};
}

Result<> InetSocket::set_ipv6_option(int name, const OptionIn& value) {
  IpFields& ip = sock().settings.ipv6.ip;
  bool* on = ipv6_switch(sock().settings, name);
  if (!on && name != IPV6_UNICAST_HOPS && name != IPV6_TCLASS) return unknown_ipv6_option();
  int number = TRY(value.load<int>());
  if (name == IPV6_V6ONLY && (sock().has_port() || type() == SOCK_RAW)) return Error(EINVAL);
  if (on) {
    *on = number;
  } else if (name == IPV6_UNICAST_HOPS) {
    ip.time_to_live = TRY(mark_from(number, 0, IpFields().time_to_live));
  } else {
    ip.type_of_service = permitted_service(TRY(mark_from(number, 0, 0)));
  }
  return {};
}

Result<> InetSocket::check_level(int level) const {
  if (level == IPPROTO_IP || level == protocol()) return {};
  if (family() == AF_INET) return Error(EOPNOTSUPP);
  return level == IPPROTO_IPV6 ? Result<>() : Error(ENOPROTOOPT);
}

Result<> InetSocket::get_option(int level, int name, const OptionOut& value) {
  if (level == SOL_SOCKET) return Socket::get_option(level, name, value);
  if (level == IPPROTO_IPV6) return value.store(TRY(ipv6_option(name)));
  if (name == IP_OPTIONS) return value.store_bytes({});  // packets that have any are dropped
  int number = TRY(ipv4_option(name));
  bool as_byte = value.room() < sizeof number && number <= UINT8_MAX;
  return as_byte ? value.store(static_cast<u8>(number)) : value.store(number);
}

Result<> InetSocket::set_option(int level, int name, const OptionIn& value) {
  if (level == SOL_SOCKET) return Socket::set_option(level, name, value);
  if (!check_level(level)) return Error(ENOPROTOOPT);
  TRY(level == IPPROTO_IP ? set_ipv4_option(name, value) : set_ipv6_option(name, value));
  options_changed();
  return {};
}
