// The network card of virtual machines.
#include <linux/virtio_config.h>
#define class kind  // the name of a field
#include <linux/virtio_net.h>
#undef class

#include "kernel/dev/net/card.hh"
#include "kernel/dev/pci/dma.hh"
#include "kernel/dev/virtio/device.hh"

namespace {

constexpr size_t kHeaderSize = sizeof(virtio_net_hdr_v1);  // before each frame; ours are zeros

class VirtioCard final : public NetworkCard, public SlabAllocated<VirtioCard> {
 public:
  static Result<NetworkCard*> start(const pci::Function& function, void (*on_interrupt)()) {
    VirtioCard* card = TRY(or_no_memory(new VirtioCard));
    virtio::Device device(function);
    u64 features = TRY(device.negotiate(1 << VIRTIO_NET_F_MAC, 1 << VIRTIO_NET_F_STATUS));
    card->reports_link_ = features >> VIRTIO_NET_F_STATUS & 1;
    card->settings_ = TRY(device.configuration<virtio_net_config>());
    card->interrupts = device.route_interrupt(on_interrupt);
    TRY(device.set_up(card->input_, 0, virtio::Interrupts::kOn, kRingSize));
    TRY(device.set_up(card->output_, 1, virtio::Interrupts::kOff, kRingSize));
    CardBuffers& for_input = *TRY(allocate_for_device<CardBuffers>());
    card->never_used_ =
        std::span(*TRY(allocate_for_device<CardBuffers>())).first(card->output_.size());
    device.start();

    for (size_t index = 0; index < card->address.size(); index++)
      card->address[index] = card->settings_->mac[index];
    for (auto& buffer : std::span(for_input).first(card->input_.size()))
      card->offer_for_input(buffer.data());
    card->flush();
    return card;
  }

  bool has_link() override { return !reports_link_ || settings_->status & VIRTIO_NET_S_LINK_UP; }

  std::optional<std::span<const u8>> receive() override {
    if (lent_) offer_for_input(std::exchange(lent_, nullptr));
    std::optional<virtio::Queue::Used> used = input_.take();
    if (!used) return {};
    lent_ = static_cast<u8*>(used->token);
    return std::span(lent_, std::clamp(used->bytes, kHeaderSize, kBufferSize)).subspan(kHeaderSize);
  }

  u8* transmit_buffer() override {
    if (!vacant_ && !never_used_.empty()) {
      vacant_ = never_used_.front().data();
      never_used_ = never_used_.subspan(1);
    }
    if (auto used = vacant_ ? std::nullopt : output_.take())
      vacant_ = static_cast<u8*>(used->token);
    return vacant_ ? vacant_ + kHeaderSize : nullptr;
  }

  void transmit(size_t size) override {
    u8* buffer = std::exchange(vacant_, nullptr);
    output_.offer({buffer, kHeaderSize + size, virtio::Buffer::kToDevice}, buffer);
  }

  void flush() override {
    input_.flush();
    output_.flush();
  }

 private:
  void offer_for_input(u8* buffer) {
    input_.offer({buffer, kBufferSize, virtio::Buffer::kFromDevice}, buffer);
  }

  volatile virtio_net_config* settings_ = nullptr;
  bool reports_link_ = false;
  virtio::Queue input_, output_;
  std::span<CardBuffers::value_type> never_used_;  // for output
  u8 *lent_ = nullptr, *vacant_ = nullptr;         // the buffers that the card's user has
};

constexpr u16 kDevices[] = {0x1000, 0x1041};

}  // namespace

constinit const CardDriver kVirtioDriver = {"virtio-net", virtio::kVendor, kDevices,
                                            VirtioCard::start};
