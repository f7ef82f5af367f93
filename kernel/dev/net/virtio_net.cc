// The network card of virtual machines, with the interface of virtio 1.0 and split queues.
#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>
#define VIRTIO_RING_NO_LEGACY
#include <linux/virtio_ring.h>
#define class kind  // the name of a field
#include <linux/virtio_net.h>
#undef class

#include "kernel/arch/cpu/layout.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/time/clock.hh"

namespace {

using CommonSettings = volatile virtio_pci_common_cfg;
constexpr size_t kHeaderSize = sizeof(virtio_net_hdr_v1);  // before each frame; ours are zeros

// Where a capability says that one of the device's structures lies.
class Region {
 public:
  static Result<Region> find(const pci::Function& function, u8 kind) {
    for (u8 at = 0; (at = function.find_capability(PCI_CAP_ID_VNDR, at));) {
      if (function.read<u8>(at + VIRTIO_PCI_CAP_CFG_TYPE) == kind) return Region(function, at);
    }
    return Error(EPROTONOSUPPORT);
  }
  Region() = default;

  u32 field(u8 offset) const { return function_->read<u32>(capability_ + offset); }
  template <class T>
  Result<volatile T*> map(u64 offset = 0) const {
    return function_->map<T>(field(VIRTIO_PCI_CAP_BAR) & 0xff,
                             field(VIRTIO_PCI_CAP_OFFSET) + offset);
  }

 private:
  Region(const pci::Function& function, u8 capability)
      : function_(&function), capability_(capability) {}
  const pci::Function* function_ = nullptr;
  u8 capability_ = 0;
};

// Descriptor n always points to buffer n.
class Queue {
 public:
  static constexpr unsigned kLargest = NetworkCard::kRingSize;
  enum Number : u8 { kInput, kOutput };

  Result<> set_up(Number number, CommonSettings& common, const Region& doorbells) {
    number_ = number;
    common.queue_select = number;
    size_ = std::bit_floor(std::min(unsigned{common.queue_size}, kLargest));
    if (size_ < 2) return Error(EIO);
    shared_ = TRY(allocate_for_card<Shared>());
    buffers_ = TRY(allocate_for_card<CardBuffers>());
    doorbell_ = TRY(
        doorbells.map<u16>(common.queue_notify_off * doorbells.field(VIRTIO_PCI_NOTIFY_CAP_MULT)));
    for (unsigned id = 0; id < size_; id++) {
      shared_->descriptors[id].addr = physical_address(buffer(id));
      shared_->descriptors[id].flags = number == kInput ? VRING_DESC_F_WRITE : 0;
    }
    shared_->offered.flags = number == kInput ? 0 : VRING_AVAIL_F_NO_INTERRUPT;

    auto point = [](volatile u32& low, volatile u32& high, const void* to) {
      low = physical_address(to);
      high = physical_address(to) >> 32;
    };
    common.queue_size = size_;
    point(common.queue_desc_lo, common.queue_desc_hi, &shared_->descriptors);
    point(common.queue_avail_lo, common.queue_avail_hi, &shared_->offered);
    point(common.queue_used_lo, common.queue_used_hi, &shared_->used);
    common.queue_msix_vector = number == kInput ? 0 : VIRTIO_MSI_NO_VECTOR;
    common.queue_enable = true;
    return {};
  }

  unsigned size() const { return size_; }
  u8* buffer(unsigned id) const { return (*buffers_)[id].data(); }

  void offer(unsigned id, size_t bytes) {
    shared_->descriptors[id].len = bytes;
    shared_->offered.entries[offered_++ % size_] = id;
  }

  // A buffer that the device has finished with.
  std::optional<vring_used_elem> take() {
    // Acquire: the device writes the count after the entry and its buffer.
    if (taken_ == shared_->used.count.load(acquire)) return {};
    auto [id, bytes] = shared_->used.entries[taken_++ % size_];
    return vring_used_elem{id % size_, bytes};
  }

  void flush() {
    if (offered_ == shared_->offered.count.load(relaxed)) return;
    shared_->offered.count.store(offered_);  // before the device's wish is read
    if (!(shared_->used.flags & VRING_USED_F_NO_NOTIFY)) *doorbell_ = number_;
  }

 private:
  template <class Entry>
  struct alignas(kCacheLine) Ring {
    std::atomic<u16> flags, count;
    std::array<Entry, kLargest + 1> entries;
  };
  struct Shared {
    std::array<vring_desc, kLargest> descriptors;
    Ring<u16> offered;
    Ring<vring_used_elem> used;
  };

  Shared* shared_ = nullptr;
  CardBuffers* buffers_ = nullptr;
  volatile u16* doorbell_ = nullptr;
  Number number_ = kInput;
  unsigned size_ = 0;
  u16 offered_ = 0, taken_ = 0;
};

class VirtioCard final : public NetworkCard, public SlabAllocated<VirtioCard> {
 public:
  static Result<NetworkCard*> start(const pci::Function& function, void (*on_interrupt)()) {
    VirtioCard* card = TRY(or_no_memory(new VirtioCard));
    CommonSettings& common =
        *TRY(TRY(Region::find(function, VIRTIO_PCI_CAP_COMMON_CFG)).map<virtio_pci_common_cfg>());
    card->settings_ =
        TRY(TRY(Region::find(function, VIRTIO_PCI_CAP_DEVICE_CFG)).map<virtio_net_config>());
    Region doorbells = TRY(Region::find(function, VIRTIO_PCI_CAP_NOTIFY_CFG));

    function.enable();
    TRY(card->negotiate(common));
    card->interrupts = function.route_interrupt(on_interrupt);
    TRY(card->input_.set_up(Queue::kInput, common, doorbells));
    TRY(card->output_.set_up(Queue::kOutput, common, doorbells));
    common.device_status = common.device_status | VIRTIO_CONFIG_S_DRIVER_OK;

    for (size_t index = 0; index < card->address.size(); index++)
      card->address[index] = card->settings_->mac[index];
    for (unsigned id = 0; id < card->input_.size(); id++) card->input_.offer(id, kBufferSize);
    card->flush();
    return card;
  }

  bool has_link() override { return !reports_link_ || settings_->status & VIRTIO_NET_S_LINK_UP; }

  std::optional<std::span<const u8>> receive() override {
    if (lent_) input_.offer(*std::exchange(lent_, {}), kBufferSize);
    std::optional<vring_used_elem> used = input_.take();
    if (!used) return {};
    lent_ = used->id;
    size_t bytes = std::clamp<size_t>(used->len, kHeaderSize, kBufferSize);
    return std::span(input_.buffer(used->id), bytes).subspan(kHeaderSize);
  }

  u8* transmit_buffer() override {
    if (!vacant_ && ever_used_ < output_.size()) vacant_ = ever_used_++;
    if (auto used = vacant_ ? std::nullopt : output_.take()) vacant_ = used->id;
    return vacant_ ? output_.buffer(*vacant_) + kHeaderSize : nullptr;
  }

  void transmit(size_t size) override {
    output_.offer(*std::exchange(vacant_, {}), kHeaderSize + size);
  }

  void flush() override {
    input_.flush();
    output_.flush();
  }

 private:
  Result<> negotiate(CommonSettings& common) {
    constexpr u64 kNeeded = u64{1} << VIRTIO_F_VERSION_1 | 1 << VIRTIO_NET_F_MAC;
    constexpr u64 kWelcome = u64{1} << VIRTIO_F_ACCESS_PLATFORM | 1 << VIRTIO_NET_F_STATUS;
    common.device_status = 0;
    for (Nanoseconds limit = monotonic_now() + kSecond; common.device_status != 0;) {
      if (monotonic_now() > limit) return Error(EIO);
    }
    common.device_status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;

    u64 agreed = 0;
    for (u32 half : {0, 1}) {
      common.device_feature_select = half;
      common.guest_feature_select = half;
      u32 bits = common.device_feature & (kNeeded | kWelcome) >> 32 * half;
      common.guest_feature = bits;
      agreed |= u64{bits} << 32 * half;
    }
    common.device_status = common.device_status | VIRTIO_CONFIG_S_FEATURES_OK;
    if (~agreed & kNeeded || !(common.device_status & VIRTIO_CONFIG_S_FEATURES_OK))
      return Error(EIO);
    reports_link_ = agreed >> VIRTIO_NET_F_STATUS & 1;
    return {};
  }

  volatile virtio_net_config* settings_ = nullptr;
  bool reports_link_ = false;
  Queue input_, output_;
  std::optional<unsigned> lent_, vacant_;  // the buffers that the card's user has
  unsigned ever_used_ = 0;
};

constexpr u16 kRedHat = 0x1af4, kDevices[] = {0x1000, 0x1041};

}  // namespace

constinit const CardDriver kVirtioDriver = {"virtio-net", kRedHat, kDevices, VirtioCard::start};
