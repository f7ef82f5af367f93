// An address of either version of IP.
#pragma once

#include <linux/in.h>
#include <linux/in6.h>

#include "kernel/lib/base.hh"

// It is one of IPv4, or one of IPv6, or else "any", which is false. ::ffff:a.b.c.d is a.b.c.d.
class IpAddress {
 public:
  constexpr IpAddress() = default;
  // In the processor's byte order, as are the halves of an IPv6 address.
  constexpr IpAddress(u32 ipv4) : low_(ipv4) {}
  constexpr IpAddress(u64 high, u64 low) : high_(high), low_(high || low ? low ^ kMapped : 0) {}
  static IpAddress of(const in6_addr& raw) {
    auto [high, low] = std::bit_cast<std::array<u64, 2>>(raw);
    return {std::byteswap(high), std::byteswap(low)};
  }

  constexpr explicit operator bool() const { return high_ | low_; }
  constexpr bool is_ipv6() const { return high_ | low_ >> 32; }
  // Zero for one of IPv6.
  constexpr u32 ipv4() const { return is_ipv6() ? 0 : low_; }
  in6_addr raw() const {
    u64 low = *this ? low_ ^ kMapped : 0;
    return std::bit_cast<in6_addr>(std::array{std::byteswap(high_), std::byteswap(low)});
  }

  // The first 64 bits of an IPv6 address, which name its link.
  constexpr u64 prefix() const { return high_; }
  constexpr bool is_link_local() const { return high_ >> 54 == 0xfe80 >> 6; }
  constexpr bool is_multicast() const { return high_ >> 56 == 0xff || IN_MULTICAST(ipv4()); }
  // The exclusive or of two addresses' digests is that of all their 64-bit words.
  constexpr u64 digest() const { return high_ ^ low_; }

  auto operator<=>(const IpAddress&) const = default;

 private:
  static constexpr u64 kMapped = u64{0xffff} << 32;
  u64 high_ = 0, low_ = 0;  // with those bits inverted, so that an IPv4 address is just a number
};

inline constexpr IpAddress kIpv6Loopback = {0, 1};
inline constexpr u32 kLoopbackBroadcast = 0x7fff'ffff;

constexpr bool is_loopback(IpAddress address) {
  return address.ipv4() >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || address == kIpv6Loopback;
}
