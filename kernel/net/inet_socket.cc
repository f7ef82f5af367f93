#include "kernel/net/inet_socket.hh"

#include <abel/abi.h>

#include "kernel/proc/lacking.hh"

namespace {

Result<Ref<Socket>> create_inet_socket(const Socket::Recipe& asked) {
  if (asked.flags & SOCK_UNORDERED) return Error(EINVAL);
  if (asked.type == SOCK_RAW) return LACKING(ESOCKTNOSUPPORT, "socket", "raw IP sockets");
  if (asked.type != SOCK_STREAM && asked.type != SOCK_DGRAM) return Error(ESOCKTNOSUPPORT);
  int protocol = asked.type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  if (asked.type == SOCK_DGRAM && asked.protocol == IPPROTO_UDPLITE) protocol = asked.protocol;
  if (asked.protocol != 0 && asked.protocol != protocol) return Error(EPROTONOSUPPORT);
  Socket::Recipe recipe = {asked.family, asked.type, protocol, asked.flags};
  return asked.type == SOCK_STREAM ? create_tcp_socket(recipe) : create_udp_socket(recipe);
}

const SocketFamily version_4(AF_INET, create_inet_socket), version_6(AF_INET6, create_inet_socket);

}  // namespace

Result<Endpoint> InetSocket::parse(const SocketAddress& address, Purpose purpose) const {
  if (family() == AF_INET) return Endpoint::parse(address, purpose);
  bool is_plain = type() == SOCK_DGRAM && address.family() == AF_INET;
  Endpoint parsed = TRY((is_plain ? Endpoint::parse : ipv6::parse)(address, purpose));
  bool is_wildcard = parsed.address == INADDR_ANY && purpose == Purpose::kToBind;
  if (!is_wildcard && !port_->speaks(parsed.address)) return refuse_foreign_address(purpose);
  return parsed;
}

Result<InetSocket::Route> InetSocket::route(Endpoint to) const {
  u32 bound = port_->bound_address();
  if (family() == AF_INET6) {
    if (bound && (bound == kIpv6Loopback) != (to.address == kIpv6Loopback))
      return Error(ENETUNREACH);
    if (to.address == kIpv6Loopback) return Route{to, kIpv6Loopback};
  }
  if (to.address == INADDR_ANY) to.address = bound ? bound : INADDR_LOOPBACK;
  if (is_own_address(to.address)) {
    return Route{to, bound ? bound : is_loopback(to.address) ? u32{INADDR_LOOPBACK} : to.address};
  }
  if (!uplink || (!uplink->address() && to.address != INADDR_BROADCAST)) return Error(ENETUNREACH);
  if (is_loopback(bound)) return Error(EINVAL);
  if (port_->settings.is_lite)
    return LACKING(EINVAL, "connect sendto", "UDP-Lite to other machines");
  return Route{to, uplink->address(), false};
}

Result<> InetSocket::bind(const SocketAddress& address) {
  Endpoint wanted = TRY(parse(address, Purpose::kToBind));
  if (wanted.address != INADDR_ANY && !is_own_address(wanted.address)) return Error(EADDRNOTAVAIL);
  return port_->bind(wanted);
}

Result<> InetSocket::local_address(SocketAddress& address) {
  port_->describe(port_->local, address);
  return {};
}

Result<> InetSocket::peer_address(SocketAddress& address) {
  if (port_->state != Port::State::kConnected) return Error(ENOTCONN);
  if (type() == SOCK_STREAM && port_->send_shut && port_->receive_shut) return Error(ENOTCONN);
  port_->describe(port_->remote, address);
  return {};
}

void InetSocket::options_changed() {
  port_->settings.reuses_address = options_.is_on(SO_REUSEADDR);
  port_->settings.reuses_port = options_.is_on(SO_REUSEPORT);
  port_->settings.keeps_alive = options_.is_on(SO_KEEPALIVE);
}

Result<> InetSocket::get_option(int level, int name, OptionValue& value) {
  if (level == IPPROTO_IPV6 && family() == AF_INET6)
    return value.store(TRY(port_->settings.ipv6.get(name)));
  if (level != IPPROTO_IP) return Socket::get_option(level, name, value);
  switch (name) {
    case IP_TTL: return value.store(int{port_->settings.time_to_live});
    case IP_TOS: return value.store(int{port_->settings.type_of_service});
    case IP_RECVERR: return value.store(int{port_->settings.wants_errors});
    case IP_OPTIONS: value = {0, 0}; return {};  // packets that have any are dropped
  }
  return Error(ENOPROTOOPT);
}

Result<> InetSocket::set_option(int level, int name, const OptionValue& value) {
  if (level == SOL_SOCKET) return Socket::set_option(level, name, value);
  if (level == IPPROTO_IPV6 && family() == AF_INET6) {
    if (name == IPV6_V6ONLY && port_->local.port) return Error(EINVAL);
    return port_->settings.ipv6.set(name, TRY(value.load<int>()));
  }
  if (level != IPPROTO_IP) return Error(ENOPROTOOPT);
  int number = value.size() < sizeof(int) ? TRY(value.load<u8>()) : TRY(value.load<int>());
  switch (name) {
    case IP_TTL:
      if (number != -1 && (number < 1 || number > UINT8_MAX)) return Error(EINVAL);
      port_->settings.time_to_live = number == -1 ? InetPort::Settings().time_to_live : number;
      break;
    case IP_TOS: port_->settings.type_of_service = number; break;
    case IP_RECVERR: port_->settings.wants_errors = number; break;
    default:
      return LACKING(ENOPROTOOPT, "setsockopt",
                     "IP options other than IP_TTL, IP_TOS and IP_RECVERR");
  }
  options_changed();
  return {};
}
