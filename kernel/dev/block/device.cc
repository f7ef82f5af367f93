#include "kernel/dev/block/device.hh"

#include <linux/major.h>

#include "kernel/dev/block/drivers.hh"
#include "kernel/dev/block/gpt.hh"
#include "kernel/log/log.hh"

namespace block {
namespace {

constexpr u32 kVirtioMajor = 254, kMinorsOfVirtioDisk = 16;
u32 virtio_disks, extended_minors;
SpinLock users_lock;

}  // namespace

List<Device, &Device::link_>& Device::all() {
  static constinit List<Device, &Device::link_> devices;
  return devices;
}

// `index` is zero for a whole disk.
void Device::publish(unsigned index) {
  if (name().starts_with("vd") && index < kMinorsOfVirtioDisk) {
    major = kVirtioMajor;
    minor = index ? whole_->minor + index : kMinorsOfVirtioDisk * virtio_disks++;
  } else {
    major = BLOCK_EXT_MAJOR;
    minor = extended_minors++;
  }
  all().push_back(this);
}

Result<> Device::add_disk(const Disk& disk, std::string_view name) {
  if (!std::has_single_bit(disk.sector_size) || disk.sector_size < 512 ||
      disk.sector_size > kPageSize || disk.sectors > INT64_MAX / disk.sector_size) {
    return Error(EIO);
  }
  Device* device = TRY(or_no_memory(new Device(disk, 0, disk.sectors, nullptr)));
  device->name_.append(name);
  device->publish(0);
  log_info("%.*s: %lu MiB, %zu queues%s", static_cast<int>(name.size()), name.data(),
           device->size() >> 20, disk.queues.size(), disk.is_read_only ? ", read-only" : "");
  return read_partitions(*device);
}

Result<> Device::add_partition(unsigned index, u64 first, u64 count) {
  Device* partition = TRY(or_no_memory(new Device(disk, first, count, this)));
  partition->name_.append(name());
  partition->name_.print("%s%u", name().back() <= '9' ? "p" : "", index);
  partition->publish(index);
  return {};
}

bool Device::overlaps(const Device& other) const {
  return whole_ == other.whole_ && first_sector < other.first_sector + other.sectors &&
         other.first_sector < first_sector + sectors;
}

Result<> Device::begin_use(Use use) {
  Holding locked(users_lock);
  for (const Device& other : all()) {
    if (use == Use::kRead || !overlaps(other)) continue;
    auto has = [&](Use kind) { return other.users_[std::to_underlying(kind)] > 0; };
    if (has(Use::kExclusive) || (use == Use::kExclusive && has(Use::kWrite))) return Error(EBUSY);
  }
  users_[std::to_underlying(use)]++;
  return {};
}

void Device::end_use(Use use) {
  Holding locked(users_lock);
  users_[std::to_underlying(use)]--;
}

void find_disks() {
  pci::for_each_function([](const pci::Function& function) {
    Result<> started = is_nvme(function)           ? start_nvme(function)
                       : is_virtio_block(function) ? start_virtio_block(function)
                                                   : Result<>();
    if (started) return;
    log_warning("the disk at PCI %02x:%02x.%u is not used: %s", function.bus, function.slot,
                function.number, pci::explain(started.error()));
  });
}

}  // namespace block
