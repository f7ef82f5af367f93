// An address and a port, and the socket addresses of IPv4.
#pragma once

#include "kernel/lib/format.hh"
#include "kernel/net/address/ip_address.hh"
#include "kernel/net/address/socket_address.hh"

constexpr bool is_netmask(u32 mask) { return (~mask & (~mask + 1)) == 0; }
constexpr u32 default_netmask(u32 address) {
  return IN_CLASSA(address) ? IN_CLASSA_NET : IN_CLASSB(address) ? IN_CLASSB_NET : IN_CLASSC_NET;
}

// An address as people write it.
struct DottedQuad {
  explicit DottedQuad(u32 address) {
    FixedText<sizeof text - 1> digits;
    digits.print("%u.%u.%u.%u", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff,
                 address & 0xff);
    digits.view().copy(text, sizeof text);
  }
  char text[sizeof "255.255.255.255"] = {};
};

// Why a program names an address.
enum class AddressUse : u8 { kToBind, kToConnect, kToSend };
// For an address that is of no machine that this one could reach.
inline Error refuse_foreign_address(AddressUse use) {
  return Error(use == AddressUse::kToBind ? EADDRNOTAVAIL : ENETUNREACH);
}

struct Endpoint {
  IpAddress address;
  u16 port = 0;

  static Endpoint of(const sockaddr_in& raw) {
    return {std::byteswap(raw.sin_addr.s_addr), std::byteswap(raw.sin_port)};
  }
  static Result<Endpoint> parse(const SocketAddress& text, AddressUse use) {
    if (text.bytes().size() < sizeof(sockaddr_in)) return Error(EINVAL);
    Endpoint parsed = of(load_unaligned<sockaddr_in>(text.bytes().data()));
    bool may_omit_family = use == AddressUse::kToSend || !parsed.address;
    if (text.family() != AF_INET && (text.family() != AF_UNSPEC || !may_omit_family))
      return Error(EAFNOSUPPORT);
    return parsed;
  }
  sockaddr_in raw() const {
    return {AF_INET, std::byteswap(port), {std::byteswap(address.ipv4())}};
  }

  bool operator==(const Endpoint&) const = default;
};
