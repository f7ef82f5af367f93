// IPv4 addresses and ports, in the processor's byte order.
#pragma once

#include <linux/in.h>

#include "kernel/ipc/socket/socket.hh"

constexpr bool is_loopback(u32 address) { return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET; }

struct Endpoint {
  u32 address = INADDR_ANY;
  u16 port = 0;

  static Endpoint of(const sockaddr_in& raw) {
    return {std::byteswap(raw.sin_addr.s_addr), std::byteswap(raw.sin_port)};
  }
  static Result<Endpoint> parse(const SocketAddress& text) {
    if (text.bytes().size() < sizeof(sockaddr_in)) return Error(EINVAL);
    if (text.family() != AF_INET) return Error(EAFNOSUPPORT);
    return of(load_unaligned<sockaddr_in>(text.bytes().data()));
  }
  sockaddr_in raw() const { return {AF_INET, std::byteswap(port), {std::byteswap(address)}}; }

  bool operator==(const Endpoint&) const = default;
};
