// Datagrams to and from other machines.
#include <lwip/icmp.h>
#include <lwip/udp.h>

#include "kernel/net/inet/udp_port.hh"
#include "kernel/net/lwip/wire.hh"

namespace wire {
namespace {

udp_pcb* every_port;

// lwIP itself tells the sender if nobody wants the datagram.
u8 admit(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  auto [from, to] = current_journey(transport_header<udp_hdr>(packet));
  every_port->local_port = UdpPort::find(to, from) ? to.port : ~to.port;
  return false;
}

Envelope current_envelope(u16 source_port, u16 port) {
  const ip_hdr* header = ip4_current_header();
  return {{address_of(*ip_current_src_addr()), source_port},
          {address_of(*ip_current_dest_addr()), port},
          {IPH_TTL(header), IPH_TOS(header)}};
}

void deliver(void*, udp_pcb*, pbuf* packet, const ip_addr_t*, u16 source_port) {
  AtExit discard([&] { pbuf_free(packet); });
  Envelope envelope = current_envelope(source_port, every_port->local_port);
  Borrowed<UdpPort> port = UdpPort::find(envelope.to, envelope.from);
  Result<Datagram*> datagram =
      port ? UdpPort::create_datagram(envelope, packet->tot_len) : Error(ENOENT);
  if (!datagram) return;
  pbuf_copy_partial(packet, (*datagram)->payload().data(), packet->tot_len, 0);
  if (!is_broadcast(envelope.to.address)) return port->accept_datagram(*datagram);
  UdpPort::broadcast(**datagram);
  delete *datagram;
}

// What Linux makes of an ICMP message. A hard error is one that trying again will not mend.
struct Meaning {
  u32 error = 0;
  bool is_hard = false;
};
Meaning meaning_of(const icmp_echo_hdr& icmp) {
  static constexpr Meaning kUnreachable[] = {
      {ENETUNREACH, false}, {EHOSTUNREACH, false}, {ENOPROTOOPT, true},  {ECONNREFUSED, true},
      {EMSGSIZE, false},    {EOPNOTSUPP, false},   {ENETUNREACH, true},  {EHOSTDOWN, true},
      {ENONET, true},       {ENETUNREACH, true},   {EHOSTUNREACH, true}, {ENETUNREACH, false},
      {EHOSTUNREACH, false}};
  switch (icmp.type) {
    case ICMP_DUR:
      return icmp.code < std::size(kUnreachable) ? kUnreachable[icmp.code]
                                                 : Meaning{EHOSTUNREACH, true};
    case ICMP_TE: return {EHOSTUNREACH, false};
    case ICMP_PP: return {EPROTO, true};
    default: return {};
  }
}

// An ICMP error quotes the start of the packet that caused it.
u8 pass_on_complaint(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  struct [[gnu::packed]] Headers {
    icmp_echo_hdr icmp;
    ip_hdr ip;
    udp_hdr udp;
  };
  auto [icmp, ip, udp] = transport_header<Headers>(packet);
  auto [error, is_hard] = meaning_of(icmp);
  Endpoint from = {std::byteswap(ip.src.addr), std::byteswap(udp.src)};
  Endpoint to = {std::byteswap(ip.dest.addr), std::byteswap(udp.dest)};
  if (!error || IPH_PROTO(&ip) != IP_PROTO_UDP || is_own_address(to.address)) return false;
  Borrowed<UdpPort> sender = UdpPort::find(from, to);
  if (!sender) return false;

  u8 quoted[576];
  u16 size = pbuf_copy_partial(packet, quoted, sizeof quoted,
                               ip_current_header_tot_len() + sizeof(Headers));
  u32 mtu = error == EMSGSIZE ? std::byteswap(icmp.seqno) : 0;
  sock_extended_err details = {error, SO_EE_ORIGIN_ICMP, icmp.type, icmp.code, 0, mtu};
  sender->complain({current_envelope(0, 0), to, details}, is_hard, {quoted, size});
  return false;
}

}  // namespace

Result<> start_udp() {
  every_port = TRY(or_no_memory(udp_new()));
  udp_bind(every_port, IP4_ADDR_ANY, 0);
  udp_recv(every_port, deliver, nullptr);
  TRY(post_doorman(IP_PROTO_UDP, admit));
  return post_doorman(IP_PROTO_ICMP, pass_on_complaint);
}

// A datagram that the card has no room for is lost, as it might be further on.
Result<> send(const Envelope& envelope, std::span<const u8> payload, bool with_checksum) {
  auto [from, to, marks] = envelope;
  TRY(check_route(to.address));
  pbuf* packet = pbuf_alloc(PBUF_TRANSPORT, payload.size(), PBUF_RAM);
  if (!packet) return Error(ENOBUFS);
  copy_bytes(packet->payload, payload.data(), payload.size());
  every_port->local_port = from.port;
  every_port->ttl = marks.time_to_live;
  every_port->tos = marks.type_of_service;
  udp_setflags(every_port, with_checksum ? 0 : UDP_FLAGS_NOCHKSUM);
  ip_addr_t address = for_lwip(to.address);
  udp_sendto(every_port, packet, &address, to.port);
  pbuf_free(packet);
  return {};
}

}  // namespace wire
