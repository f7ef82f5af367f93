#include "kernel/net/lwip/output.hh"

#include <lwip/prot/ethernet.h>

#include "kernel/net/inet/checksum.hh"
#include "kernel/net/lwip/buffers.hh"
#include "kernel/net/lwip/shard.hh"

namespace lwip {
namespace {

constexpr Nanoseconds kLongestWaitForRoom = 2 * kMillisecond;

// Slices of pages at the end of the chain go to the card as they are.
Frame* frame_of(const pbuf& packet) {
  Frame* frame = packet.tot_len <= kLongestFrame ? new Frame : nullptr;
  if (!frame) return nullptr;
  auto is_tail = [&](const pbuf* rest) {
    for (size_t count = 0; rest && count < frame->tail.size() && is_slice(*rest); count++)
      rest = rest->next;
    return !rest;
  };
  const pbuf* piece = &packet;
  for (; !is_tail(piece); piece = piece->next) {
    copy_bytes(&frame->bytes[frame->size], piece->payload, piece->len);
    frame->size += piece->len;
  }
  for (PageSlice* slice = frame->tail.data(); piece; piece = piece->next)
    *slice++ = PageSlice::share({static_cast<const u8*>(piece->payload), piece->len});
  return frame;
}

void leave_checksum_to_card(Frame& frame, size_t size, std::span<const u8> addresses) {
  frame.checksum_start = addresses.data() + addresses.size() - frame.bytes.data();
  frame.checksum_offset = offsetof(tcp_hdr, chksum);
  reinterpret_cast<tcp_hdr&>(frame.bytes[frame.checksum_start]).chksum =
      pseudo_header_sum(addresses, IP_PROTO_TCP, size - frame.checksum_start);
}

}  // namespace

void Output::start(NetworkCard& card, unsigned shard) {
  card_ = &card;
  outlet_ = &Shard::all()[shard % card.queues].output.own_outlet_;
  if (shard < card.queues) own_outlet_.queue = &card.queue(shard);
  fragment_id_ = shard;
}

// A card that works makes room within microseconds. One that does not is waited for only once.
bool Output::Outlet::transmit(Frame* frame) {
  Holding holding(lock);
  if (queue->transmit(frame)) [[likely]]
    return is_jammed = false, true;
  queue->flush();
  for (Nanoseconds limit = monotonic_now() + kLongestWaitForRoom; !is_jammed; relax()) {
    if (queue->transmit(frame)) return true;
    is_jammed = monotonic_now() >= limit;
  }
  return false;
}

void Output::Outlet::flush() {
  Holding holding(lock);
  queue->flush();
}

// Each copy of lwIP numbers its packets alone, so fragments get numbers that no other shard uses.
void Output::finish_headers(Frame& frame, size_t size) {
  auto fragment_id = [&](bool is_first) {
    return fragment_id_ += is_first ? std::bit_ceil(Shard::count()) : 0;
  };
  u16 type = reinterpret_cast<eth_hdr&>(frame.bytes).type;
  u8* packet = &frame.bytes[SIZEOF_ETH_HDR];
  if (type == PP_HTONS(ETHTYPE_IP)) {
    auto& ip = *reinterpret_cast<ip_hdr*>(packet);
    if (IPH_OFFSET(&ip) & PP_HTONS(IP_OFFMASK | IP_MF)) [[unlikely]] {
      IPH_ID_SET(&ip, lwip_htons(fragment_id(!(IPH_OFFSET(&ip) & PP_HTONS(IP_OFFMASK)))));
      IPH_CHKSUM_SET(&ip, 0);
      IPH_CHKSUM_SET(&ip, ~internet_sum(bytes_of(ip)));
    } else if (IPH_PROTO(&ip) == IP_PROTO_TCP && card_->adds_checksums) {
      leave_checksum_to_card(frame, size, {packet + offsetof(ip_hdr, src), packet + sizeof ip});
    }
  } else if (type == PP_HTONS(ETHTYPE_IPV6)) {
    auto& ip = *reinterpret_cast<ip6_hdr*>(packet);
    if (IP6H_NEXTH(&ip) == IP6_NEXTH_FRAGMENT) [[unlikely]] {
      auto& fragment = *reinterpret_cast<ip6_frag_hdr*>(packet + sizeof ip);
      bool is_first = !(fragment._fragment_offset & PP_HTONS(IP6_FRAG_OFFSET_MASK));
      fragment._identification = lwip_htonl(fragment_id(is_first));
    } else if (IP6H_NEXTH(&ip) == IP6_NEXTH_TCP && card_->adds_checksums) {
      leave_checksum_to_card(frame, size, {packet + offsetof(ip6_hdr, src), packet + sizeof ip});
    }
  }
}

err_t Output::transmit(const pbuf& packet) {
  if (is_silent_) return ERR_OK;
  Shard::current().clock.note_output();
  Frame* frame = frame_of(packet);
  if (frame) finish_headers(*frame, packet.tot_len);
  if (!frame || !outlet_->transmit(frame)) {
    delete frame;
    traffic.dropped++;
    return ERR_MEM;
  }
  has_unflushed_ = true;
  traffic.frames++, traffic.bytes += packet.tot_len;
  return ERR_OK;
}

}  // namespace lwip
