#include "kernel/net/address/ipv6.hh"

namespace ipv6 {

Result<Endpoint> parse(const SocketAddress& text, AddressUse use) {
  constexpr size_t kLeast = offsetof(sockaddr_in6, sin6_scope_id);
  if (text.bytes().size() < kLeast) return Error(EINVAL);
  if (text.family() != AF_INET6) return Error(EAFNOSUPPORT);
  sockaddr_in6 given{};
  copy_bytes(&given, text.bytes().data(),
             text.bytes().size() < sizeof given ? kLeast : sizeof given);

  IpAddress address = IpAddress::of(given.sin6_addr);
  if (!address && !given.sin6_addr.s6_addr32[2] && use != AddressUse::kToBind)
    address = kIpv6Loopback;
  if (address.is_link_local() && given.sin6_scope_id != kLinkScope) {
    if (given.sin6_scope_id) return refuse_foreign_address(use);
    if (use != AddressUse::kToSend) return Error(EINVAL);
  }
  return Endpoint{address, std::byteswap(given.sin6_port)};
}

sockaddr_in6 raw(Endpoint endpoint) {
  return {AF_INET6, std::byteswap(endpoint.port), 0, endpoint.address.raw(),
          endpoint.address.is_link_local() ? kLinkScope : 0};
}

}  // namespace ipv6
