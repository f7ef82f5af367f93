// Datagrams to and from other machines.
#include <lwip/icmp.h>
#include <lwip/udp.h>

#include "kernel/net/lwip/glue.hh"
#include "kernel/net/udp/udp_sock.hh"

namespace lwip {
namespace {

udp_pcb* wildcard_pcb;

// lwIP itself tells the sender if nobody wants the datagram.
u8 admit(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  auto [from, to] = current_tuple(transport_header<udp_hdr>(packet));
  wildcard_pcb->local_port = UdpSock::find(to, from) ? to.port : ~to.port;
  return false;
}

DatagramHeader current_header(u16 source_port, u16 port) {
  const ip_hdr* ip = ip4_current_header();
  return {{address_of(*ip_current_src_addr()), source_port},
          {address_of(*ip_current_dest_addr()), port},
          {IPH_TTL(ip), IPH_TOS(ip)}};
}

void deliver(void*, udp_pcb*, pbuf* packet, const ip_addr_t*, u16 source_port) {
  AtExit discard([&] { pbuf_free(packet); });
  DatagramHeader header = current_header(source_port, wildcard_pcb->local_port);
  Borrowed<UdpSock> sock = UdpSock::find(header.to, header.from);
  Result<Datagram*> datagram =
      sock ? UdpSock::create_datagram(header, packet->tot_len) : Error(ENOENT);
  if (!datagram) return;
  pbuf_copy_partial(packet, (*datagram)->payload().data(), packet->tot_len, 0);
  if (!is_broadcast(header.to.address)) return sock->accept_datagram(*datagram);
  UdpSock::broadcast(**datagram);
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
u8 icmp_input(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  struct [[gnu::packed]] Headers {
    icmp_echo_hdr icmp;
    ip_hdr ip;
    udp_hdr udp;
  };
  auto [icmp, ip, udp] = transport_header<Headers>(packet);
  auto [error, is_hard] = meaning_of(icmp);
  Endpoint from = {std::byteswap(ip.src.addr), std::byteswap(udp.src)};
  Endpoint to = {std::byteswap(ip.dest.addr), std::byteswap(udp.dest)};
  if (!error || IPH_PROTO(&ip) != IP_PROTO_UDP || is_local_address(to.address)) return false;
  Borrowed<UdpSock> sender = UdpSock::find(from, to);
  if (!sender) return false;

  u8 quoted[576];
  u16 size = pbuf_copy_partial(packet, quoted, sizeof quoted,
                               ip_current_header_tot_len() + sizeof(Headers));
  u32 mtu = error == EMSGSIZE ? std::byteswap(icmp.seqno) : 0;
  sock_extended_err details = {error, SO_EE_ORIGIN_ICMP, icmp.type, icmp.code, 0, mtu};
  sender->queue_error({current_header(0, 0), to, details}, is_hard, {quoted, size});
  return false;
}

// A datagram that the card has no room for is lost, as it might be further on.
Result<> send(const DatagramHeader& header, std::span<const u8> payload, bool with_checksum) {
  LwipLock locked;
  auto [from, to, ip] = header;
  TRY(check_route(to.address));
  pbuf* packet = pbuf_alloc(PBUF_TRANSPORT, payload.size(), PBUF_RAM);
  if (!packet) return Error(ENOBUFS);
  copy_bytes(packet->payload, payload.data(), payload.size());
  wildcard_pcb->local_port = from.port;
  wildcard_pcb->ttl = ip.time_to_live;
  wildcard_pcb->tos = ip.type_of_service;
  udp_setflags(wildcard_pcb, with_checksum ? 0 : UDP_FLAGS_NOCHKSUM);
  ip_addr_t address = for_lwip(to.address);
  udp_sendto(wildcard_pcb, packet, &address, to.port);
  pbuf_free(packet);
  return {};
}

}  // namespace

Result<> start_udp() {
  send_remotely = send;
  wildcard_pcb = TRY(or_no_memory(udp_new()));
  udp_bind(wildcard_pcb, IP4_ADDR_ANY, 0);
  udp_recv(wildcard_pcb, deliver, nullptr);
  TRY(add_input_hook(IP_PROTO_UDP, admit));
  return add_input_hook(IP_PROTO_ICMP, icmp_input);
}

}  // namespace lwip
