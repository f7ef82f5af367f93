// The socket addresses of IPv6. Its sockets also speak IPv4, through addresses of the form
// ::ffff:a.b.c.d.
#pragma once

#include <linux/ipv6.h>

#include "kernel/net/address/endpoint.hh"

namespace ipv6 {

// The number of eth0, which is the one link that a link-local address can be on.
inline constexpr u32 kLinkScope = 2;

Result<Endpoint> parse(const SocketAddress& text, AddressUse use);
sockaddr_in6 raw(Endpoint endpoint);

}  // namespace ipv6
