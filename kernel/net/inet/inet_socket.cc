#include "kernel/net/inet/inet_socket.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/net/interface/interface_info.hh"
#include "kernel/task/task.hh"

namespace {

constinit SocketFamily::Factory create_tcp_socket, create_udp_socket, create_icmp_socket;

bool is_icmp(const Socket::Parameters& asked) {
  return asked.protocol == (asked.family == AF_INET ? int{IPPROTO_ICMP} : IPPROTO_ICMPV6);
}

Result<Ref<Socket>> create_raw_socket(const Socket::Parameters& asked) {
  if (!asked.protocol) return Error(EPROTONOSUPPORT);
  if (!current_task().credentials().can(CAP_NET_RAW)) return Error(EPERM);
  if (is_icmp(asked)) return create_icmp_socket(asked);
  return UNIMPLEMENTED(EPROTONOSUPPORT, "socket", "raw sockets for protocols other than ICMP");
}

Result<Ref<Socket>> create_inet_socket(const Socket::Parameters& asked) {
  if (asked.flags & SOCK_UNORDERED) return Error(EINVAL);
  if (asked.protocol < 0 || asked.protocol >= IPPROTO_MAX) return Error(EINVAL);
  if (asked.type == SOCK_RAW) return create_raw_socket(asked);
  if (asked.type != SOCK_STREAM && asked.type != SOCK_DGRAM) return Error(ESOCKTNOSUPPORT);
  int protocol = asked.type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  if (asked.type == SOCK_DGRAM && asked.protocol == IPPROTO_UDPLITE) protocol = asked.protocol;
  if (asked.protocol == (asked.type == SOCK_STREAM ? IPPROTO_UDP : IPPROTO_TCP))
    return Error(EPROTONOSUPPORT);
  // As on Linux by default, no group may use ICMP's datagram sockets, and ping takes a raw one.
  if (is_icmp(asked) && asked.type == SOCK_DGRAM) return Error(EACCES);
  if (asked.protocol != 0 && asked.protocol != protocol)
    return UNIMPLEMENTED(EPROTONOSUPPORT, "socket",
                         "IP protocols other than TCP, UDP and UDP-Lite");
  Socket::Parameters parameters = {asked.family, asked.type, protocol, asked.flags};
  return asked.type == SOCK_STREAM ? create_tcp_socket(parameters) : create_udp_socket(parameters);
}

const SocketFamily version_4(AF_INET, create_inet_socket), version_6(AF_INET6, create_inet_socket);

}  // namespace

InetProtocol::InetProtocol(int type, SocketFamily::Factory factory) {
  (type == SOCK_STREAM  ? create_tcp_socket
   : type == SOCK_DGRAM ? create_udp_socket
                        : create_icmp_socket) = factory;
}

Result<Endpoint> InetSocket::parse(const SocketAddress& address, AddressUse use) const {
  if (family() == AF_INET) return Endpoint::parse(address, use);
  bool is_plain = type() == SOCK_DGRAM && address.family() == AF_INET && use != AddressUse::kToBind;
  Endpoint parsed = TRY(is_plain ? Endpoint::parse(address, use) : ipv6::parse(address, use));
  bool is_wildcard = !parsed.address && use == AddressUse::kToBind;
  if (!is_wildcard && !sock().speaks(parsed.address)) return refuse_foreign_address(use);
  return parsed;
}

Result<InetSocket::Route> InetSocket::route(Endpoint to, const SendOptions& wanted,
                                            int flags) const {
  IpAddress source = sock().bound_address();
  if (is_broadcast(source)) source = {};
  if (wanted.source) {
    if (is_broadcast(wanted.source) || wanted.source.is_multicast()) return Error(EINVAL);
    if (!is_local_address(source = wanted.source)) return Error(ENETUNREACH);
  }
  if (wanted.interface) TRY(InterfaceInfo::numbered(wanted.interface));
  if (source && source.is_ipv6() != to.address.is_ipv6()) return Error(ENETUNREACH);
  if (!to.address) to.address = source ?: INADDR_LOOPBACK;
  if (!is_local_address(to.address)) return route_outwards(to, source, wanted.interface, flags);
  return Route{to, source ?: is_loopback(to.address.ipv4()) ? INADDR_LOOPBACK : to.address};
}

[[gnu::noinline]] Result<InetSocket::Route> InetSocket::route_outwards(Endpoint to,
                                                                       IpAddress source,
                                                                       int interface,
                                                                       int flags) const {
  bool by_loopback = is_loopback(source) || interface == InterfaceInfo::kLoopback;
  if (by_loopback && to.address == INADDR_BROADCAST)
    return Route{to, is_loopback(source) ? source : INADDR_LOOPBACK};
  if (!ethernet) return Error(ENETUNREACH);
  bool is_ipv6 = to.address.is_ipv6();
  IpAddress own = is_ipv6 ? ethernet->settings().ipv6_source_for(to.address) : ethernet->address();
  if (!own && to.address != INADDR_BROADCAST) return Error(ENETUNREACH);
  if (by_loopback) return Error(EINVAL);
  if (to.address.is_multicast()) return UNIMPLEMENTED(ENETUNREACH, "connect sendto", "multicast");
  if (sock().settings.is_lite)
    return UNIMPLEMENTED(EINVAL, "connect sendto", "UDP-Lite to other machines");
  if (flags & MSG_DONTROUTE || options_.is_on(SO_DONTROUTE)) {
    bool is_on_link = is_ipv6 ? to.address.prefix() == own.prefix()
                              : !((to.address.ipv4() ^ own.ipv4()) & ethernet->netmask());
    if (!is_on_link && !is_broadcast(to.address)) return Error(ENETUNREACH);
  }
  return Route{to, is_ipv6 && source ? source : own};
}

Result<> InetSocket::bind(const SocketAddress& address) {
  Endpoint wanted = TRY(parse(address, AddressUse::kToBind));
  if (wanted.address.is_multicast())
    return UNIMPLEMENTED(EADDRNOTAVAIL, "bind", "multicast addresses");
  if (wanted.address && !is_local_address(wanted.address) && !is_broadcast(wanted.address))
    return Error(EADDRNOTAVAIL);
  if (type() != SOCK_RAW) TRY(sock().check_bind(wanted));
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
