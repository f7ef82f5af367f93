#include "kernel/net/inet/inet_socket.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/net/interface/interface_info.hh"

namespace {

constinit SocketFamily::Factory create_tcp_socket, create_udp_socket;

Result<Ref<Socket>> create_inet_socket(const Socket::Parameters& asked) {
  if (asked.flags & SOCK_UNORDERED) return Error(EINVAL);
  if (asked.protocol < 0 || asked.protocol >= IPPROTO_MAX) return Error(EINVAL);
  if (asked.type == SOCK_RAW) return UNIMPLEMENTED(ESOCKTNOSUPPORT, "socket", "raw IP sockets");
  if (asked.type != SOCK_STREAM && asked.type != SOCK_DGRAM) return Error(ESOCKTNOSUPPORT);
  int protocol = asked.type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  if (asked.type == SOCK_DGRAM && asked.protocol == IPPROTO_UDPLITE) protocol = asked.protocol;
  if (asked.protocol == (asked.type == SOCK_STREAM ? IPPROTO_UDP : IPPROTO_TCP))
    return Error(EPROTONOSUPPORT);
  if (asked.protocol != 0 && asked.protocol != protocol)
    return UNIMPLEMENTED(EPROTONOSUPPORT, "socket",
                         "IP protocols other than TCP, UDP and UDP-Lite");
  Socket::Parameters parameters = {asked.family, asked.type, protocol, asked.flags};
  return asked.type == SOCK_STREAM ? create_tcp_socket(parameters) : create_udp_socket(parameters);
}

const SocketFamily version_4(AF_INET, create_inet_socket), version_6(AF_INET6, create_inet_socket);

}  // namespace

InetProtocol::InetProtocol(int type, SocketFamily::Factory factory) {
  (type == SOCK_STREAM ? create_tcp_socket : create_udp_socket) = factory;
}

Result<Endpoint> InetSocket::parse(const SocketAddress& address, AddressUse use) const {
  if (family() == AF_INET) return Endpoint::parse(address, use);
  bool is_plain = type() == SOCK_DGRAM && address.family() == AF_INET && use != AddressUse::kToBind;
  Endpoint parsed = TRY(is_plain ? Endpoint::parse(address, use) : ipv6::parse(address, use));
  bool is_wildcard = parsed.address == INADDR_ANY && use == AddressUse::kToBind;
  if (!is_wildcard && !sock().speaks(parsed.address)) return refuse_foreign_address(use);
  return parsed;
}

Result<InetSocket::Route> InetSocket::route(Endpoint to, const SendOptions& wanted,
                                            int flags) const {
  u32 source = sock().bound_address();
  if (is_broadcast(source)) source = INADDR_ANY;
  if (wanted.source) {
    if (is_broadcast(wanted.source) || IN_MULTICAST(wanted.source)) return Error(EINVAL);
    if (!is_local_address(source = wanted.source)) return Error(ENETUNREACH);
  }
  if (wanted.interface) TRY(InterfaceInfo::numbered(wanted.interface));
  if (family() == AF_INET6) {
    if (source && (source == kIpv6Loopback) != (to.address == kIpv6Loopback))
      return Error(ENETUNREACH);
    if (to.address == kIpv6Loopback) return Route{to, kIpv6Loopback};
  }
  if (to.address == INADDR_ANY) to.address = source ?: INADDR_LOOPBACK;
  if (!is_local_address(to.address)) return route_outwards(to, source, wanted.interface, flags);
  return Route{to, source ?: is_loopback(to.address) ? u32{INADDR_LOOPBACK} : to.address};
}

[[gnu::noinline]] Result<InetSocket::Route> InetSocket::route_outwards(Endpoint to, u32 source,
                                                                       int interface,
                                                                       int flags) const {
  bool by_loopback = is_loopback(source) || interface == InterfaceInfo::kLoopback;
  if (by_loopback && to.address == INADDR_BROADCAST)
    return Route{to, is_loopback(source) ? source : u32{INADDR_LOOPBACK}};
  if (!ethernet || (!ethernet->address() && to.address != INADDR_BROADCAST))
    return Error(ENETUNREACH);
  if (by_loopback) return Error(EINVAL);
  if (IN_MULTICAST(to.address)) return UNIMPLEMENTED(ENETUNREACH, "connect sendto", "multicast");
  if (sock().settings.is_lite)
    return UNIMPLEMENTED(EINVAL, "connect sendto", "UDP-Lite to other machines");
  bool is_on_link =
      !((to.address ^ ethernet->address()) & ethernet->netmask()) || is_broadcast(to.address);
  if (!is_on_link && (flags & MSG_DONTROUTE || options_.is_on(SO_DONTROUTE)))
    return Error(ENETUNREACH);
  return Route{to, ethernet->address()};
}

Result<> InetSocket::bind(const SocketAddress& address) {
  Endpoint wanted = TRY(parse(address, AddressUse::kToBind));
  if (IN_MULTICAST(wanted.address))
    return UNIMPLEMENTED(EADDRNOTAVAIL, "bind", "multicast addresses");
  if (wanted.address && !is_local_address(wanted.address) && !is_broadcast(wanted.address))
    return Error(EADDRNOTAVAIL);
  TRY(sock().check_bind(wanted));
  Ref<File> held = TRY(hold());
  return sock().bind(wanted);
}

Result<> InetSocket::local_address(SocketAddress& address) {
  sock().write_address(sock().local, address);
  return {};
}

Result<> InetSocket::peer_address(SocketAddress& address) {
  if (sock().state != Sock::State::kConnected || !sock().remote.port) return Error(ENOTCONN);

  sock().write_address(sock().remote, address);
  return {};
}

void InetSocket::options_changed() {
  sock().settings.reuses_address = options_.is_on(SO_REUSEADDR);
  sock().settings.reuses_port = options_.is_on(SO_REUSEPORT);
}
