// The network card of virtual machines.
#include <linux/virtio_config.h>
#define class kind  // the name of a field
#include <linux/virtio_net.h>
#undef class

#include "kernel/arch/irq/vectors.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/dev/virtio/device.hh"
#include "kernel/lib/string.hh"

namespace {

constexpr size_t kHeaderSize = sizeof(virtio_net_hdr_v1);  // before each frame; ours are zeros

u8* header_of(Frame& frame) { return frame.headroom.end() - kHeaderSize; }

class VirtioCard final : public NetworkCard, CardQueue, public SlabAllocated<VirtioCard> {
 public:
  static Result<NetworkCard*> start(const pci::Function& function, steering::Plan) {
    VirtioCard* card = TRY(or_no_memory(new VirtioCard));
    virtio::Device device(function);
    u64 features = TRY(device.negotiate(1 << VIRTIO_NET_F_MAC, 1 << VIRTIO_NET_F_STATUS));
    card->reports_link_ = features >> VIRTIO_NET_F_STATUS & 1;
    card->settings_ = TRY(device.configuration<virtio_net_config>());
    card->interrupts = device.route_interrupt([] { queue_interrupt_hooks.call(); });
    TRY(device.set_up(card->input_, 0, virtio::Interrupts::kOn, kRingSize));
    TRY(device.set_up(card->output_, 1, virtio::Interrupts::kOff, kRingSize));
    device.start();

    for (size_t index = 0; index < card->address.size(); index++)
      card->address[index] = card->settings_->mac[index];
    while (card->input_.room()) card->offer_for_input(TRY(or_no_memory(new Frame)));
    card->input_.flush();
    return card;
  }

  bool has_link() override { return !reports_link_ || settings_->status & VIRTIO_NET_S_LINK_UP; }
  CardQueue& queue(unsigned) override { return *this; }

  Frame* receive() override {
    while (std::optional<virtio::Queue::Used> used = input_.take()) {
      auto* frame = static_cast<Frame*>(used->token);
      Frame* fresh = new Frame;
      offer_for_input(fresh ?: frame);
      if (!fresh) continue;
      frame->size =
          std::clamp(used->bytes, kHeaderSize, kHeaderSize + Frame::kCapacity) - kHeaderSize;
      return frame;
    }
    return nullptr;
  }
  bool await_frames() override { return input_.flush(), true; }

  bool transmit(Frame* frame) override {
    while (auto used = output_.take()) delete static_cast<Frame*>(used->token);
    zero_bytes(header_of(*frame), kHeaderSize);
    std::array<virtio::Buffer, 3> chain = {{{header_of(*frame), kHeaderSize + frame->size}}};
    size_t count = 1;
    for (const PageSlice& slice : frame->tail) {
      if (!slice.bytes().empty()) chain[count++] = {slice.bytes().data(), slice.bytes().size()};
    }
    if (output_.room() < count) return false;
    output_.offer(std::span(chain).first(count), frame);
    return true;
  }
  void flush() override { output_.flush(); }

 private:
  void offer_for_input(Frame* frame) {
    input_.offer({header_of(*frame), kHeaderSize + Frame::kCapacity, virtio::Buffer::kFromDevice},
                 frame);
  }

  volatile virtio_net_config* settings_ = nullptr;
  bool reports_link_ = false;
  virtio::Queue input_, output_;
};

constexpr u16 kDevices[] = {0x1000, 0x1041};

}  // namespace

constinit const CardDriver kVirtioDriver = {"virtio-net", virtio::kVendor, kDevices,
                                            VirtioCard::start};
