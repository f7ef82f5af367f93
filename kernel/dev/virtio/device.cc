#include "kernel/dev/virtio/device.hh"

#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>

#include "kernel/time/clock.hh"

namespace virtio {

u16 kind_of(const pci::Function& function) {
  // A transitional device, which has the legacy interface too, gives its kind elsewhere.
  constexpr u16 kFirstTransitional = 0x1000, kFirstModern = 0x1040, kLastModern = 0x107f;
  if (function.vendor() != kVendor) return 0;
  u16 id = function.device();
  if (id < kFirstTransitional || id > kLastModern) return 0;
  return id < kFirstModern ? function.read<u16>(PCI_SUBSYSTEM_ID) : id - kFirstModern;
}

// Returns the capability that says where the structure lies.
Result<u8> Device::find_structure(u8 kind) const {
  constexpr unsigned kMostThatFit = 48;  // the list may be a loop
  u8 at = 0;
  for (unsigned count = 0; count < kMostThatFit; count++) {
    at = function_.find_capability(PCI_CAP_ID_VNDR, at);
    if (!at) break;
    if (function_.read<u8>(at + VIRTIO_PCI_CAP_CFG_TYPE) == kind) return at;
  }
  return Error(EPROTONOSUPPORT);
}

Result<volatile void*> Device::map(u8 capability, u64 offset, u64 size) const {
  u8 bar = function_.read<u8>(capability + VIRTIO_PCI_CAP_BAR);
  u64 start = function_.read<u32>(capability + VIRTIO_PCI_CAP_OFFSET);
  return TRY(function_.map<u8>(bar, start + offset, size));
}

Result<volatile void*> Device::map_configuration(u64 size) const {
  return map(TRY(find_structure(VIRTIO_PCI_CAP_DEVICE_CFG)), 0, size);
}

Result<u64> Device::negotiate(u64 needed, u64 welcome) {
  needed |= u64{1} << VIRTIO_F_VERSION_1;
  welcome |= u64{1} << VIRTIO_F_ACCESS_PLATFORM;
  common_ = static_cast<volatile virtio_pci_common_cfg*>(
      TRY(map(TRY(find_structure(VIRTIO_PCI_CAP_COMMON_CFG)), 0, sizeof(virtio_pci_common_cfg))));
  function_.enable();

  common_->device_status = 0;
  for (Nanoseconds limit = monotonic_now() + kSecond; common_->device_status != 0;) {
    if (monotonic_now() > limit) return Error(EIO);
  }
  common_->device_status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;

  u64 agreed = 0;
  for (u32 half : {0, 1}) {
    common_->device_feature_select = half;
    common_->guest_feature_select = half;
    u32 bits = common_->device_feature & (needed | welcome) >> 32 * half;
    common_->guest_feature = bits;
    agreed |= u64{bits} << 32 * half;
  }
  common_->device_status = common_->device_status | VIRTIO_CONFIG_S_FEATURES_OK;
  if (~agreed & needed || !(common_->device_status & VIRTIO_CONFIG_S_FEATURES_OK))
    return Error(EIO);
  has_event_index_ = agreed & kEventIndex;
  return agreed;
}

Result<> Device::set_up(Queue& queue, u16 number, Interrupts interrupts, unsigned largest) {
  common_->queue_select = number;
  unsigned size =
      std::bit_floor(std::min({unsigned{common_->queue_size}, largest, Queue::kLargest}));
  if (size < 2) return Error(EIO);

  u8 doorbells = TRY(find_structure(VIRTIO_PCI_CAP_NOTIFY_CFG));
  u64 spacing = function_.read<u32>(doorbells + VIRTIO_PCI_NOTIFY_CAP_MULT);
  auto* doorbell = static_cast<volatile u16*>(
      TRY(map(doorbells, common_->queue_notify_off * spacing, sizeof(u16))));
  bool on = interrupts != Interrupts::kOff;
  Queue::Addresses rings = TRY(queue.create(number, size, doorbell, on, has_event_index_));

  auto point = [](volatile u32& low, volatile u32& high, u64 address) {
    low = address;
    high = address >> 32;
  };
  common_->queue_size = size;
  point(common_->queue_desc_lo, common_->queue_desc_hi, rings.descriptors);
  point(common_->queue_avail_lo, common_->queue_avail_hi, rings.offered);
  point(common_->queue_used_lo, common_->queue_used_hi, rings.used);
  common_->queue_msix_vector = !on                                 ? VIRTIO_MSI_NO_VECTOR
                               : interrupts == Interrupts::kOwn    ? number
                               : interrupts == Interrupts::kOfPair ? number / 2
                                                                   : 0;
  common_->queue_enable = true;
  return {};
}

void Device::start() {
  common_->device_status = common_->device_status | VIRTIO_CONFIG_S_DRIVER_OK;
}

}  // namespace virtio
