#include "kernel/net/lwip/input.hh"

#include <lwip/prot/etharp.h>
#include <lwip/prot/iana.h>
#include <lwip/prot/icmp6.h>
#include <netif/ethernet.h>

#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/net/lwip/buffers.hh"
#include "kernel/net/lwip/shard.hh"

namespace lwip {
namespace {

constexpr unsigned kBudget = 64, kFullInbox = 4 * NetworkCard::kRingSize;
constexpr size_t kShortestFrame = 60;

PER_CORE PerCore<List<Input, &Input::of_core>> inputs;
const Hook poll_inputs(queue_interrupt_hooks, [] {
  for (Input& input : *inputs) input.run();
});

template <class Header>
Header& header_at(Frame& frame, size_t offset) {
  return reinterpret_cast<Header&>(frame.bytes[offset]);
}

// What a frame's headers say about who should have it.
struct Destination {
  enum Kind : u8 { kPrimary, kEveryShard, kLease, kConnection, kDatagram } kind = kPrimary;
  u16 fold = 0;
};

// `start` is where the addresses are, and the ports follow them.
template <size_t kAddressBytes>
Destination flow_of(Frame& frame, size_t start, u8 protocol) {
  if (protocol != IP_PROTO_TCP && protocol != IP_PROTO_UDP) return {};
  auto& ports = header_at<udp_hdr>(frame, start + kAddressBytes);
  if (protocol == IP_PROTO_UDP && ports.dest == PP_HTONS(LWIP_IANA_PORT_DHCP_CLIENT))
    return {Destination::kLease};
  u64 words = ports.src ^ ports.dest;
  for (size_t at = 0; at < kAddressBytes; at += sizeof words)
    words ^= load_unaligned<u64>(&frame.bytes[start + at]);
  return {protocol == IP_PROTO_TCP ? Destination::kConnection : Destination::kDatagram,
          std::byteswap(steering::fold(words))};
}

// Every shard keeps its own table of neighbours, and so must hear what they say of themselves.
Destination destination_of(Frame& frame) {
  constexpr size_t kStart = SIZEOF_ETH_HDR;
  switch (header_at<eth_hdr>(frame, 0).type) {
    case PP_HTONS(ETHTYPE_IP): {
      auto& ip = header_at<ip_hdr>(frame, kStart);
      if (IPH_HL_BYTES(&ip) != sizeof ip || IPH_OFFSET(&ip) & PP_HTONS(IP_OFFMASK | IP_MF))
        return {};
      return flow_of<2 * sizeof ip.src>(frame, kStart + offsetof(ip_hdr, src), IPH_PROTO(&ip));
    }
    case PP_HTONS(ETHTYPE_IPV6): {
      auto& ip = header_at<ip6_hdr>(frame, kStart);
      u8 type = frame.bytes[kStart + sizeof ip];
      if (IP6H_NEXTH(&ip) == IP6_NEXTH_ICMP6 && (type == ICMP6_TYPE_NA || type == ICMP6_TYPE_PTB))
        return {Destination::kEveryShard};
      return flow_of<2 * sizeof ip.src>(frame, kStart + offsetof(ip6_hdr, src), IP6H_NEXTH(&ip));
    }
    case PP_HTONS(ETHTYPE_ARP): {
      auto& arp = header_at<etharp_hdr>(frame, kStart);
      u32 sender = std::bit_cast<u32>(arp.sipaddr), target = std::bit_cast<u32>(arp.dipaddr);
      bool is_news = target == sender || std::byteswap(target) == ethernet->address();
      return {is_news ? Destination::kEveryShard : Destination::kPrimary};
    }
    default: return {};
  }
}

// A frame with no bytes carries a reassembled packet.
pbuf*& carried_by(Frame& frame) { return reinterpret_cast<pbuf*&>(frame.stack_notes); }

void discard(Frame* frame) {
  if (!frame->size) own(pbuf_free)(carried_by(*frame));
  delete frame;
}

}  // namespace

Result<> Input::start(NetworkCard& card) {
  core_ = shard_.number();
  if (core_ < card.queues) {
    queue_ = &card.queue(core_);
    core_ = queue_->core;
    must_be_polled_ = !card.interrupts;
    keeps_datagrams_ = card.queues == Shard::count();
    outboxes_ = TRY(HeapArray<Batch>::create(Shard::count()));
  }
  inputs.on(core_).push_back(this);
  return {};
}

void Input::interrupt() const { apic::send(core_, kQueueVector); }

void Input::run() {
  InShard entered(shard_);
  shard_.clock.restart_if_due();
  if (poll()) queue();
}

// It is polled less often the longer it has been quiet.
Nanoseconds Input::poll_by_clock() {
  u64 frames_before = traffic.frames;
  poll();
  Nanoseconds now = monotonic_now();
  if (traffic.frames != frames_before) last_traffic_ = now;
  return now + std::clamp((now - last_traffic_) / 4, 100 * kMicrosecond, kTick);
}

// These return true if they have left frames behind, and so have asked for no interrupt.

bool Input::poll() {
  bool has_more = take_from_inbox();
  if (queue_) has_more |= take_from_card();
  if (addressees_) pass_on_batches();
  return has_more;
}

bool Input::take_from_inbox() {
  for (unsigned count = 0; count < kBudget; count++) {
    if (taken_.empty()) {
      if (!has_mail_.load(relaxed)) return false;
      auto inbox = inbox_.lock();
      taken_.take_all_from(inbox->frames);
      inbox->count = 0;
      has_mail_.store(!taken_.empty(), relaxed);
      if (taken_.empty()) return false;
    }
    process(taken_.pop_front());
  }
  return true;
}

bool Input::take_from_card() {
  for (unsigned count = 0; count < kBudget; count++) {
    if (Frame* frame = queue_->receive()) {
      steer(frame);
    } else if (queue_->await_frames()) {
      return false;
    }
  }
  return true;
}

// Steering.

void Input::steer(Frame* frame) {
  if (frame->size < SIZEOF_ETH_HDR || frame->size > kLongestFrame) {
    traffic.dropped++;
    delete frame;
    return;
  }
  traffic.frames++, traffic.bytes += frame->size;
  // lwIP reads headers before it checks lengths, as it may on a real Ethernet.
  if (frame->size < kShortestFrame) {
    zero_bytes(&frame->bytes[frame->size], kShortestFrame);
    frame->size = kShortestFrame;
  }
  auto [kind, fold] = destination_of(*frame);
  if (kind == Destination::kEveryShard) share_with_all(frame);
  if (kind == Destination::kPrimary || kind == Destination::kEveryShard) {
    frame->is_verified = false;
    return send_to(Shard::primary(), frame);
  }
  if (kind == Destination::kLease) return send_to(Shard::primary(), frame);
  // Any shard can deliver a datagram.
  send_to(kind == Destination::kDatagram && keeps_datagrams_ ? shard_ : Shard::of_flow(fold),
          frame);
}

// Only the primary answers, so the others see an ARP request as a reply.
void Input::share_with_all(Frame* frame) {
  for (Shard& shard : Shard::all().subspan(1)) {
    Frame* copy = shard.clock.is_running() ? new Frame : nullptr;
    if (!copy) continue;
    copy_bytes(copy->bytes.data(), frame->bytes.data(), copy->size = frame->size);
    if (header_at<eth_hdr>(*copy, 0).type == PP_HTONS(ETHTYPE_ARP))
      header_at<etharp_hdr>(*copy, SIZEOF_ETH_HDR).opcode = PP_HTONS(ARP_REPLY);
    send_to(shard, copy);
  }
}

void Input::send_to(Shard& shard, Frame* frame) {
  if (&shard == &shard_) return process(frame);
  outboxes_[shard.number()].add(frame);
  if (!addressees_) addressees_.emplace();
  addressees_->add(shard.number());
}

void Input::pass_on_batches() {
  std::exchange(addressees_, {})->for_each([&](unsigned number) {
    unsigned count = outboxes_[number].count;
    if (!Shard::all()[number].input.accept(outboxes_[number])) traffic.dropped += count;
  });
}

void Input::pass_packet(pbuf* packet) {
  Frame* carrier = new Frame;
  if (!carrier) return static_cast<void>(own(pbuf_free)(packet));
  carried_by(*carrier) = packet;
  Batch batch;
  batch.add(carrier);
  accept(batch);
}

// Empties the batch. False if there is no room for it.
bool Input::accept(Batch& batch) {
  unsigned count = std::exchange(batch.count, 0);
  bool needs_interrupt = false;
  if (auto inbox = inbox_.lock(); inbox->count < kFullInbox) {
    inbox->frames.take_all_from(batch.frames);
    inbox->count += count;
    needs_interrupt = !has_mail_.exchange(true, relaxed);
  }
  if (needs_interrupt) interrupt();
  if (batch.frames.empty()) return true;
  while (Frame* frame = batch.frames.pop_front()) discard(frame);
  return false;
}

void Input::process(Frame* frame) {
  constexpr u16 kChecks = NETIF_CHECKSUM_CHECK_TCP | NETIF_CHECKSUM_CHECK_UDP;
  netif& interface = shard_.interface;
  if (!netif_is_up(&interface)) return discard(frame);
  interface.chksum_flags =
      frame->is_verified ? interface.chksum_flags & ~kChecks : interface.chksum_flags | kChecks;
  if (frame->size) [[likely]] {
    own(ethernet_input)(pbuf_inside(frame), &interface);
  } else {
    own(ip_input)(carried_by(*frame), &interface);
    delete frame;
  }
}

}  // namespace lwip
