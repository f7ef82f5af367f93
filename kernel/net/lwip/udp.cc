// Datagrams to and from other machines. One goes out through the sender's core's shard.
#include <lwip/prot/iana.h>

#include "kernel/net/lwip/shard.hh"
#include "kernel/net/udp/udp_sock.hh"

namespace lwip {
namespace {

void deliver(void*, udp_pcb* listener, pbuf* packet, const ip_addr_t*, u16 source_port) {
  AtExit discard([&] { own(pbuf_free)(packet); });
  DatagramHeader header = current_header(source_port, listener->local_port);
  Borrowed<UdpSock> sock = UdpSock::find(header.to, header.from);
  Result<Datagram*> datagram =
      sock ? UdpSock::create_datagram(header, packet->tot_len) : Error(ENOENT);
  if (!datagram) return;
  own(pbuf_copy_partial)(packet, (*datagram)->payload().data(), packet->tot_len, 0);
  if (!is_broadcast(header.to.address)) return sock->accept_datagram(*datagram);
  UdpSock::broadcast(**datagram);
  delete *datagram;
}

// lwIP itself tells the sender if nobody wants the datagram.
void receive_datagram(pbuf* packet, Shard& shard) {
  if (packet->len < sizeof(udp_hdr)) return static_cast<void>(own(pbuf_free)(packet));
  FourTuple tuple = current_tuple(*static_cast<const udp_hdr*>(packet->payload));
  u16 port = tuple.local().port;
  bool is_wanted =
      UdpSock::find(tuple.local(), tuple.remote()) && !tuple.local_address.is_multicast();
  shard.udp_listener->local_port = is_wanted ? port : ~port;
  own(udp_input)(packet, &shard.interface);
  if (port == LWIP_IANA_PORT_DHCP_CLIENT && shard.is_primary()) shard.review_settings();
}

// A datagram that the card has no room for is lost, as it might be further on.
Result<> send(const DatagramHeader& header, std::span<const u8> payload, bool with_checksum) {
  Shard& shard = Shard::of_this_core();
  InShard entered(shard);
  TRY(shard.check_route(header.to.address));
  pbuf* packet =
      own(pbuf_alloc_reference)(const_cast<u8*>(payload.data()), payload.size(), PBUF_REF);
  if (!packet) return Error(ENOBUFS);
  udp_pcb* sender = shard.udp_listener;
  sender->local_port = header.from.port;
  sender->ttl = header.ip.time_to_live;
  sender->tos = header.ip.type_of_service;
  udp_setflags(sender, with_checksum ? 0 : UDP_FLAGS_NOCHKSUM);
  ip_addr_t from = for_lwip(header.from.address), to = for_lwip(header.to.address);
  own(udp_sendto_if_src)(sender, packet, &to, header.to.port, &shard.interface, &from);
  own(pbuf_free)(packet);
  return {};
}

}  // namespace

Result<> start_udp() {
  send_remotely = send;
  udp_pcb* listener = TRY(or_no_memory(own(udp_new_ip_type)(IPADDR_TYPE_ANY)));
  own(udp_bind)(listener, &ip_addr_any_type, 0);
  listener->recv = deliver;
  Shard::current().udp_listener = listener;
  return {};
}

}  // namespace lwip

void glue_udp_input(pbuf* packet, netif*) {
  lwip::receive_datagram(packet, lwip::Shard::current());
}
