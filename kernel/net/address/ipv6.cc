#include "kernel/net/address/ipv6.hh"

namespace ipv6 {
namespace {

using Words = std::array<u32, 4>;
constexpr u32 kMapped = std::byteswap(u32{0xffff});
constexpr Words kAny = {}, kLoopback = {0, 0, 0, std::byteswap(u32{1})};

}  // namespace

Result<u32> parse(const in6_addr& address, AddressUse use) {
  auto words = std::bit_cast<Words>(address);
  if (words == kAny && use == AddressUse::kToBind) return INADDR_ANY;
  if (words == kAny || words == kLoopback) return kIpv6Loopback;
  u32 mapped = std::byteswap(words[3]);
  if (words == Words{0, 0, kMapped, words[3]} && mapped != kIpv6Loopback) return mapped;
  return refuse_foreign_address(use);
}

Result<Endpoint> parse(const SocketAddress& text, AddressUse use) {
  constexpr size_t kLeast = offsetof(sockaddr_in6, sin6_scope_id);
  if (text.bytes().size() < kLeast) return Error(EINVAL);
  if (text.family() != AF_INET6) return Error(EAFNOSUPPORT);
  sockaddr_in6 given{};
  copy_bytes(&given, text.bytes().data(), kLeast);
  return Endpoint{TRY(parse(given.sin6_addr, use)), std::byteswap(given.sin6_port)};
}

sockaddr_in6 raw(Endpoint endpoint) {
  Words words = {0, 0, kMapped, std::byteswap(endpoint.address)};
  if (endpoint.address == INADDR_ANY) words = kAny;
  if (endpoint.address == kIpv6Loopback) words = kLoopback;
  return {AF_INET6, std::byteswap(endpoint.port), 0, std::bit_cast<in6_addr>(words)};
}

}  // namespace ipv6
