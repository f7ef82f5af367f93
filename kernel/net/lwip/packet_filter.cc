// Packets that are kept from lwIP, which calls these before it acts on one.
#include "kernel/net/lwip/glue.hh"

// Programs trust a peer on this machine, so no packet from outside may claim to be one.
int glue_is_martian(pbuf* packet) {
  const u8* header = static_cast<const u8*>(packet->payload);
  if (IP_HDR_GET_VERSION(header) == 4) {
    auto ip = load_unaligned<ip_hdr>(header);
    u32 source = std::byteswap(ip.src.addr);
    return (source && is_local_address(source)) || is_loopback(std::byteswap(ip.dest.addr));
  }
  auto source = IpAddress::of(load_unaligned<in6_addr>(header + offsetof(ip6_hdr, src)));
  auto destination = IpAddress::of(load_unaligned<in6_addr>(header + offsetof(ip6_hdr, dest)));
  return (source && (!source.is_ipv6() || is_local_address(source))) || is_loopback(destination);
}

// A peer could otherwise make lwIP 2.1 run off the end of a buffer, or accept data without bound:
// - it takes a number that is half the sequence space away to lie inside any range;
// - it queues early segments, and their FIN, without checking that they fit the window;
// - it lets a late option shrink the segment size below that of segments already made.
int glue_filter_segment(tcp_pcb* pcb, tcp_hdr* header, u8* first_option, u32 size) {
  constexpr u32 kFar = 1 << 30;
  u8 flags = TCPH_FLAGS(header);
  if (pcb->state < SYN_RCVD || pcb->state == TIME_WAIT || flags & TCP_RST) return ERR_OK;
  if (flags & TCP_SYN) return pcb->state == SYN_RCVD && flags & TCP_ACK ? ERR_VAL : ERR_OK;
  if (first_option) *first_option = LWIP_TCP_OPT_EOL;

  auto is_far = [](u32 distance) { return distance + kFar > 2 * kFar; };
  i32 ahead = header->seqno - pcb->rcv_nxt;
  bool misplaced = is_far(ahead) || (flags & TCP_ACK && is_far(header->ackno - pcb->snd_nxt));
  bool overruns = ahead > 0 && (flags & TCP_FIN || (size && ahead + size > pcb->rcv_wnd));
  if (!misplaced && !overruns) return ERR_OK;
  lwip::own(tcp_send_empty_ack)(pcb);
  return ERR_VAL;
}
