// The glue between the kernel's socks and lwIP's raw API.
//
// The kernel's table of ports says who listens, and lwIP is never told. Each copy has one listener
// for TCP and one for UDP. The glue sees each packet first, and gives the listener the packet's
// port number if a socket wants it. So binding, listening and closing involve no shard.
#pragma once

#include <lwip/ip.h>
#include <lwip/priv/tcp_priv.h>

#include "kernel/net/inet/control_messages.hh"
#include "kernel/net/interface/interface.hh"
#include "kernel/net/lwip/copies.hh"

// lwIP's macros about the packet that is coming in read this.
#define ip_data lwip::own(ip_data)

namespace lwip {

inline u32 address_of(const ip4_addr_t& address) { return std::byteswap(address.addr); }
inline IpAddress address_of(const ip6_addr_t& address) {
  return IpAddress::of(std::bit_cast<in6_addr>(address));
}
inline IpAddress address_of(const ip_addr_t& address) {
  return IP_IS_V6_VAL(address) ? address_of(address.u_addr.ip6) : address_of(address.u_addr.ip4);
}
inline ip_addr_t for_lwip(IpAddress address) {
  if (address.is_ipv6()) return {{.ip6 = std::bit_cast<ip6_addr_t>(address.raw())}, IPADDR_TYPE_V6};
  return {{.ip6 = {{std::byteswap(address.ipv4())}}}, IPADDR_TYPE_V4};
}

// What tells a connection from all others. The local port comes first in their order.
struct FourTuple {
  FourTuple() = default;
  FourTuple(const Endpoint& own, const Endpoint& other)
      : ports(own.port << 16 | other.port),
        remote_address(other.address),
        local_address(own.address) {}

  Endpoint local() const { return {local_address, static_cast<u16>(ports >> 16)}; }
  Endpoint remote() const { return {remote_address, static_cast<u16>(ports)}; }
  u16 fold() const {
    return steering::fold(local_address.digest() ^ remote_address.digest() ^ ports);
  }
  auto operator<=>(const FourTuple&) const = default;

  u32 ports = 0;
  IpAddress remote_address, local_address;
};

// Of the packet that is coming in, given its header of TCP or UDP.
inline FourTuple current_tuple(const auto& header) {
  const ip_globals& input = ip_data;
  return {{address_of(input.current_iphdr_dest), std::byteswap(header.dest)},
          {address_of(input.current_iphdr_src), std::byteswap(header.src)}};
}

inline DatagramHeader current_header(u16 source_port = 0, u16 port = 0) {
  const ip_globals& input = ip_data;
  const ip6_hdr* ipv6 = input.current_ip6_header;
  return {{address_of(input.current_iphdr_src), source_port},
          {address_of(input.current_iphdr_dest), port},
          ipv6 ? IpFields{IP6H_HOPLIM(ipv6), static_cast<u8>(IP6H_TC(ipv6))}
               : IpFields{IPH_TTL(input.current_ip4_header), IPH_TOS(input.current_ip4_header)}};
}

// Each starts its protocol in the current shard.
void start_tcp();
Result<> start_udp();
void start_icmp();

}  // namespace lwip
