// ICMP and ICMPv6: raw sockets get a copy of each message, and the sender of a datagram hears of an
// error. lwIP answers pings.
#include <lwip/icmp.h>
#include <lwip/icmp6.h>

#include "kernel/net/icmp/icmp_sock.hh"
#include "kernel/net/lwip/shard.hh"
#include "kernel/net/udp/udp_sock.hh"

namespace lwip {
namespace {

// What Linux makes of a message. A hard error is one that trying again will not mend.
struct Meaning {
  u32 error = 0;
  bool is_hard = false;
};

Meaning ipv4_meaning(u8 type, u8 code) {
  static constexpr Meaning kUnreachable[] = {
      {ENETUNREACH, false}, {EHOSTUNREACH, false}, {ENOPROTOOPT, true},  {ECONNREFUSED, true},
      {EMSGSIZE, false},    {EOPNOTSUPP, false},   {ENETUNREACH, true},  {EHOSTDOWN, true},
      {ENONET, true},       {ENETUNREACH, true},   {EHOSTUNREACH, true}, {ENETUNREACH, false},
      {EHOSTUNREACH, false}};
  switch (type) {
    case ICMP_DUR:
      return code < std::size(kUnreachable) ? kUnreachable[code] : Meaning{EHOSTUNREACH, true};
    case ICMP_TE: return {EHOSTUNREACH, false};
    case ICMP_PP: return {EPROTO, true};
    default: return {};
  }
}

Meaning ipv6_meaning(u8 type, u8 code) {
  static constexpr Meaning kUnreachable[] = {
      {ENETUNREACH, false}, {EACCES, true}, {EHOSTUNREACH, false}, {EHOSTUNREACH, false},
      {ECONNREFUSED, true}, {EACCES, true}, {EACCES, true}};
  switch (type) {
    case ICMP6_TYPE_DUR:
      return code < std::size(kUnreachable) ? kUnreachable[code] : Meaning{EPROTO, true};
    case ICMP6_TYPE_PTB: return {EMSGSIZE, false};
    case ICMP6_TYPE_TE: return {EHOSTUNREACH, false};
    case ICMP6_TYPE_PP: return {EPROTO, true};
    default: return {};
  }
}

// An error quotes the start of the packet that caused it.
struct Quotation {
  IpAddress from, to;
  u8 protocol = 0;
  std::span<const u8> transport;
};
Quotation read_quotation(std::span<const u8> bytes, bool is_ipv6) {
  size_t header_size = is_ipv6 ? sizeof(ip6_hdr) : sizeof(ip_hdr);
  if (bytes.size() < header_size + sizeof(udp_hdr)) return {};
  if (is_ipv6) {
    auto ip = load_unaligned<ip6_hdr>(bytes.data());
    return {address_of(std::bit_cast<ip6_addr_t>(ip.src)),
            address_of(std::bit_cast<ip6_addr_t>(ip.dest)), IP6H_NEXTH(&ip),
            bytes.subspan(header_size)};
  }
  auto ip = load_unaligned<ip_hdr>(bytes.data());
  return {std::byteswap(ip.src.addr), std::byteswap(ip.dest.addr), IPH_PROTO(&ip),
          bytes.subspan(header_size)};
}

void report_error(const DatagramHeader& header, std::span<const u8> message) {
  bool is_ipv6 = header.from.address.is_ipv6();
  auto icmp = load_unaligned<icmp6_hdr>(message.data());  // both versions have this form
  auto [error, is_hard] = (is_ipv6 ? ipv6_meaning : ipv4_meaning)(icmp.type, icmp.code);
  auto [from, to, protocol, transport] = read_quotation(message.subspan(sizeof icmp), is_ipv6);
  if (!error || transport.empty() || is_local_address(to)) return;

  u8 origin = is_ipv6 ? SO_EE_ORIGIN_ICMP6 : SO_EE_ORIGIN_ICMP;
  u32 mtu = error == EMSGSIZE ? std::byteswap(icmp.data) & UINT16_MAX : 0;
  PacketSock::QueuedError queued = {header, {to}, {error, origin, icmp.type, icmp.code, 0, mtu}};
  if (protocol == (is_ipv6 ? IP6_NEXTH_ICMP6 : IP_PROTO_ICMP))
    return IcmpSock::report_to_all(queued, is_hard, transport);
  if (protocol != IP_PROTO_UDP) return;
  auto udp = load_unaligned<udp_hdr>(transport.data());
  queued.destination.port = std::byteswap(udp.dest);
  if (Borrowed<UdpSock> sender = UdpSock::find({from, std::byteswap(udp.src)}, queued.destination))
    sender->queue_error(queued, is_hard, transport.subspan(sizeof udp));
}

void show_to_sockets(const pbuf& packet) {
  DatagramHeader header = current_header();
  size_t ip_size = ip_current_is_v6() ? 0 : ip_current_header_tot_len();
  Result<HeapArray<u8>> copy = HeapArray<u8>::create(ip_size + packet.tot_len);
  if (!copy || packet.tot_len < sizeof(icmp6_hdr) || (!ip_size && !header.from.address)) return;
  std::span<u8> message = std::span(*copy).subspan(ip_size);
  own(pbuf_copy_partial)(&packet, message.data(), message.size(), 0);
  if (icmp_checksum(header, message)) return;
  if (ip_size) copy_bytes(copy->data(), ip4_current_header(), ip_size);
  IcmpSock::deliver_to_all(header, message[0], *copy);
  report_error(header, message);
}

Result<> send(const DatagramHeader& header, std::span<const u8> message) {
  Shard& shard = Shard::of_this_core();
  InShard entered(shard);
  TRY(shard.check_route(header.to.address));
  pbuf* packet = own(pbuf_alloc)(PBUF_IP, message.size(), PBUF_RAM);
  if (!packet) return Error(ENOBUFS);
  copy_bytes(packet->payload, message.data(), message.size());
  ip_addr_t from = for_lwip(header.from.address), to = for_lwip(header.to.address);
  auto [hops, service] = header.ip;
  if (IP_IS_V6_VAL(to)) {
    own(ip6_output_if_src)(packet, ip_2_ip6(&from), ip_2_ip6(&to), hops, service, IP6_NEXTH_ICMP6,
                           &shard.interface);
  } else {
    own(ip4_output_if_src)(packet, ip_2_ip4(&from), ip_2_ip4(&to), hops, service, IP_PROTO_ICMP,
                           &shard.interface);
  }
  own(pbuf_free)(packet);
  return {};
}

}  // namespace

void start_icmp() { send_icmp_remotely = send; }

}  // namespace lwip

void glue_icmp_input(pbuf* packet, netif* interface) {
  lwip::show_to_sockets(*packet);
  lwip::own(icmp_input)(packet, interface);
}

// The other shards get only copies, for their tables of neighbours.
void glue_icmp6_input(pbuf* packet, netif* interface) {
  lwip::Shard& shard = lwip::Shard::current();
  bool is_from_router = lwip::own(pbuf_get_at)(packet, 0) == ICMP6_TYPE_RA;
  if (shard.is_primary()) lwip::show_to_sockets(*packet);
  lwip::own(icmp6_input)(packet, interface);
  if (is_from_router) shard.review_settings();
}
