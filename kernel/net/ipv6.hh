// IPv6, as on a Linux machine whose only IPv6 address is ::1. Its sockets also speak IPv4, to any
// machine, through addresses of the form ::ffff:a.b.c.d. So an Endpoint can hold all that they see.
#pragma once

#include <linux/in6.h>

#include "kernel/net/endpoint.hh"

inline constexpr int AF_INET6 = 10;

namespace ipv6 {

Result<Endpoint> parse(const SocketAddress& text, Purpose purpose);
sockaddr_in6 raw(Endpoint endpoint);

// The fields of a packet's header that a sender may choose, and a receiver may ask for.
struct Marks {
  int hop_limit = 64, traffic_class = 0;

  // As the message's control data changes them.
  Result<Marks> amended_by(const Outgoing& message) const;
};

// What an IPv6 socket's datagram records in place of the sender's address.
struct Envelope {
  sockaddr_in6 sender;
  Marks marks;
};

struct Options {
  bool only = false;  // no IPv4
  bool wants_hop_limit = false, wants_traffic_class = false;
  Marks marks;

  Result<int> get(int name) const;
  Result<> set(int name, int value);
  // Tells a receiver what it has asked to know.
  Result<> open(const Envelope& envelope, Incoming& message) const;
};

}  // namespace ipv6
