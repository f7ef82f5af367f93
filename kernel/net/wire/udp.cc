// Datagrams to and from other machines.
#include <lwip/icmp.h>
#include <lwip/udp.h>

#include "kernel/net/wire/wire.hh"

namespace wire {
namespace {

udp_pcb* every_port;

// lwIP itself tells the sender if nobody wants the datagram.
u8 admit(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  auto [from, to] = current_journey(transport_header<udp_hdr>(packet));
  every_port->local_port = InetPort::find(SOCK_DGRAM, to, from) ? to.port : ~to.port;
  return false;
}

void deliver(void*, udp_pcb*, pbuf* packet, const ip_addr_t* source, u16 source_port) {
  AtExit discard([&] { pbuf_free(packet); });
  Endpoint from = {address_of(*source), source_port};
  Endpoint to = {address_of(*ip_current_dest_addr()), every_port->local_port};
  Borrowed<InetPort> port = InetPort::find(SOCK_DGRAM, to, from);
  if (!port || !port->mailbox.has_room()) return;
  if (Result<Datagram*> datagram = port->create_datagram(from, packet->tot_len)) {
    pbuf_copy_partial(packet, (*datagram)->payload().data(), packet->tot_len, 0);
    port->deliver(*datagram);
  }
}

// An ICMP error quotes the start of the packet that caused it.
u8 note_refusal(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  struct [[gnu::packed]] Complaint {
    icmp_echo_hdr icmp;
    ip_hdr ip;
    udp_hdr udp;
  };
  auto [icmp, ip, udp] = transport_header<Complaint>(packet);
  if (icmp.type != ICMP_DUR || icmp.code != ICMP_DUR_PORT || IPH_PROTO(&ip) != IP_PROTO_UDP)
    return false;
  Endpoint from = {std::byteswap(ip.src.addr), std::byteswap(udp.src)};
  Endpoint to = {std::byteswap(ip.dest.addr), std::byteswap(udp.dest)};
  if (is_own_address(to.address)) return false;
  if (Borrowed<InetPort> sender = InetPort::find(SOCK_DGRAM, from, to)) sender->note_refusal(to);
  return false;
}

}  // namespace

Result<> start_udp() {
  every_port = TRY(or_no_memory(udp_new()));
  udp_bind(every_port, IP4_ADDR_ANY, 0);
  udp_recv(every_port, deliver, nullptr);
  TRY(post_doorman(IP_PROTO_UDP, admit));
  return post_doorman(IP_PROTO_ICMP, note_refusal);
}

// A datagram that the card has no room for is lost, as it might be further on.
Result<> send(const InetPort& from, Endpoint to, std::span<const u8> payload) {
  TRY(check_route(to.address));
  pbuf* packet = pbuf_alloc(PBUF_TRANSPORT, payload.size(), PBUF_RAM);
  if (!packet) return Error(ENOBUFS);
  copy_bytes(packet->payload, payload.data(), payload.size());
  every_port->local_port = from.local.port;
  every_port->ttl = from.settings.time_to_live;
  every_port->tos = from.settings.type_of_service;
  ip_addr_t address = for_lwip(to.address);
  udp_sendto(every_port, packet, &address, to.port);
  pbuf_free(packet);
  return {};
}

}  // namespace wire
