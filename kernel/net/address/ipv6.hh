// IPv6, as on a Linux machine whose only IPv6 address is ::1. Its sockets also speak IPv4, to any
// machine, through addresses of the form ::ffff:a.b.c.d. So an Endpoint can hold all that they see.
#pragma once

#include <linux/ipv6.h>

#include "kernel/net/address/endpoint.hh"

namespace ipv6 {

Result<u32> parse(const in6_addr& address, AddressUse use);
Result<Endpoint> parse(const SocketAddress& text, AddressUse use);
sockaddr_in6 raw(Endpoint endpoint);

}  // namespace ipv6
