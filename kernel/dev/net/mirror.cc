// A card that turns each frame back, with its source and destination addresses exchanged. Every
// other address on its link therefore seems to be a twin of this machine, and traffic to one passes
// through the whole stack twice. It is for tests and traces on more cores than any emulated device
// has queues for.
//
// It has a queue for each shard. A frame comes back on the queue that sent it, with an interrupt.
// The exchange changes no checksum, and no connection's shard.
#include <linux/if_ether.h>

#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/lib/string.hh"

namespace {

constexpr HardwareAddress kOwnAddress = {2, 0, 0, 0, 0, 1}, kTwinAddress = {2, 0, 0, 0, 0, 2};

void exchange(u8* first, u8* second, size_t size) { std::swap_ranges(first, first + size, second); }

// False for a frame that has no reflection, such as a broadcast of IP.
bool reflect(Frame& frame) {
  constexpr size_t kArpSender = 8, kArpSenderIp = 14, kArpTargetIp = 24;
  constexpr size_t kIpv4Source = 12, kIpv4Size = 4;
  auto& header = *reinterpret_cast<ethhdr*>(frame.bytes.data());
  u8* packet = &frame.bytes[sizeof header];
  bool is_for_many = header.h_dest[0] & 1;
  switch (std::byteswap(header.h_proto)) {
    case ETH_P_ARP:
      if (load_unaligned<u32>(packet + kArpSenderIp) == load_unaligned<u32>(packet + kArpTargetIp))
        return false;
      exchange(packet + kArpSenderIp, packet + kArpTargetIp, kIpv4Size);
      std::ranges::copy(kTwinAddress, packet + kArpSender);
      break;
    case ETH_P_IP:
      if (is_for_many) return false;
      exchange(packet + kIpv4Source, packet + kIpv4Source + kIpv4Size, kIpv4Size);
      break;
    default: return false;
  }
  copy_bytes(header.h_dest, kOwnAddress.data(), ETH_ALEN);
  copy_bytes(header.h_source, kTwinAddress.data(), ETH_ALEN);

  for (PageSlice& slice : frame.tail) {
    if (slice.bytes().empty()) continue;
    copy_bytes(&frame.bytes[frame.size], slice.bytes().data(), slice.bytes().size());
    frame.size += std::exchange(slice, {}).bytes().size();
  }
  frame.is_verified = true;
  return true;
}

class alignas(kCacheLine) MirrorQueue final : public CardQueue {
 public:
  Frame* receive() override {
    if (arrived_.empty()) {
      auto wire = wire_.lock();
      arrived_.take_all_from(wire->frames);
      wire->count = 0;
    }
    return arrived_.pop_front();
  }
  bool await_frames() override {
    auto wire = wire_.lock();
    return wire->is_awaited = wire->frames.empty();
  }

  // As on any link, a frame is lost if the receiver has no room.
  bool transmit(Frame* frame) override {
    auto wire = wire_.lock();
    if (wire->count < kLongestQueue && reflect(*frame)) {
      wire->frames.push_back(frame);
      wire->count++;
    } else {
      delete frame;
    }
    return true;
  }
  void flush() override {
    auto wire = wire_.lock();
    if (wire->count && std::exchange(wire->is_awaited, false)) apic::send(core, kQueueVector);
  }

 private:
  static constexpr unsigned kLongestQueue = 4 * NetworkCard::kRingSize;
  struct Wire {
    FrameList frames;
    unsigned count = 0;
    bool is_awaited = true;
  };

  Guarded<Wire> wire_;
  FrameList arrived_;
};

class Mirror final : public NetworkCard, public SlabAllocated<Mirror> {
 public:
  explicit Mirror(HeapArray<MirrorQueue> all) : queues_(std::move(all)) {
    address = kOwnAddress;
    queues = queues_.size();
    interrupts = adds_checksums = true;
    for (unsigned number = 0; number < queues; number++) queues_[number].core = number;
  }
  bool has_link() override { return true; }
  CardQueue& queue(unsigned number) override { return queues_[number]; }

 private:
  HeapArray<MirrorQueue> queues_;
};

}  // namespace

Result<NetworkCard*> start_mirror(steering::Plan plan) {
  return TRY(or_no_memory(new Mirror(TRY(HeapArray<MirrorQueue>::create(plan.shards)))));
}
