#include "kernel/net/ipv6.hh"

#include "kernel/proc/lacking.hh"

namespace ipv6 {
namespace {

using Words = std::array<u32, 4>;
constexpr u32 kMapped = std::byteswap(u32{0xffff});
constexpr Words kAny = {}, kLoopback = {0, 0, 0, std::byteswap(u32{1})};

// Minus one asks for the usual value.
Result<> set_mark(int& mark, int wanted, int usual) {
  if (wanted < -1 || wanted > UINT8_MAX) return Error(EINVAL);
  mark = wanted == -1 ? usual : wanted;
  return {};
}

Error unknown_option() {
  return LACKING(ENOPROTOOPT, "getsockopt setsockopt", "most options of IPv6");
}

}  // namespace

Result<Endpoint> parse(const SocketAddress& text, Purpose purpose) {
  constexpr size_t kLeast = offsetof(sockaddr_in6, sin6_scope_id);
  if (text.bytes().size() < kLeast) return Error(EINVAL);
  if (text.family() != AF_INET6) return Error(EAFNOSUPPORT);
  sockaddr_in6 given{};
  copy_bytes(&given, text.bytes().data(), kLeast);
  auto words = std::bit_cast<Words>(given.sin6_addr);
  u16 port = std::byteswap(given.sin6_port);
  if (words == kAny && purpose == Purpose::kToBind) return Endpoint{INADDR_ANY, port};
  if (words == kAny || words == kLoopback) return Endpoint{kIpv6Loopback, port};
  u32 address = std::byteswap(words[3]);
  if (words == Words{0, 0, kMapped, words[3]} && address != kIpv6Loopback) {
    return Endpoint{address, port};
  }
  return refuse_foreign_address(purpose);
}

sockaddr_in6 raw(Endpoint endpoint) {
  Words words = {0, 0, kMapped, std::byteswap(endpoint.address)};
  if (endpoint.address == INADDR_ANY) words = kAny;
  if (endpoint.address == kIpv6Loopback) words = kLoopback;
  return {AF_INET6, std::byteswap(endpoint.port), 0, std::bit_cast<in6_addr>(words)};
}

Result<Marks> Marks::amended_by(const Outgoing& message) const {
  Marks marks = *this;
  TRY(message.for_each_control([&](int level, int type, std::span<const u8> data) -> Result<> {
    if (level != IPPROTO_IPV6) return {};
    if (type != IPV6_HOPLIMIT && type != IPV6_TCLASS) {
      return LACKING(EINVAL, "sendmsg", "most control messages of IPv6");
    }
    if (data.size() != sizeof(int)) return Error(EINVAL);
    int& mark = type == IPV6_HOPLIMIT ? marks.hop_limit : marks.traffic_class;
    return set_mark(mark, load_unaligned<int>(data.data()), mark);
  }));
  return marks;
}

Result<int> Options::get(int name) const {
  switch (name) {
    case IPV6_V6ONLY: return only;
    case IPV6_RECVHOPLIMIT: return wants_hop_limit;
    case IPV6_RECVTCLASS: return wants_traffic_class;
    case IPV6_UNICAST_HOPS: return marks.hop_limit;
    case IPV6_TCLASS: return marks.traffic_class;
    default: return unknown_option();
  }
}

Result<> Options::set(int name, int value) {
  switch (name) {
    case IPV6_V6ONLY: only = value; return {};
    case IPV6_RECVHOPLIMIT: wants_hop_limit = value; return {};
    case IPV6_RECVTCLASS: wants_traffic_class = value; return {};
    case IPV6_UNICAST_HOPS: return set_mark(marks.hop_limit, value, Marks().hop_limit);
    case IPV6_TCLASS: return set_mark(marks.traffic_class, value, Marks().traffic_class);
    default: return unknown_option();
  }
}

Result<> Options::open(const Envelope& envelope, Incoming& message) const {
  if (message.from) message.from->assign(bytes_of(envelope.sender));
  if (std::bit_cast<Words>(envelope.sender.sin6_addr) != kLoopback) return {};
  if (wants_hop_limit) {
    TRY(message.add_control(IPPROTO_IPV6, IPV6_HOPLIMIT, bytes_of(envelope.marks.hop_limit)));
  }
  if (!wants_traffic_class) return {};
  return message.add_control(IPPROTO_IPV6, IPV6_TCLASS, bytes_of(envelope.marks.traffic_class));
}

}  // namespace ipv6
