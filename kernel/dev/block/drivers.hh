// The drivers of disk controllers. Each ends with Device::add_disk().
#pragma once

#include "kernel/dev/pci/pci.hh"

namespace block {

bool is_nvme(const pci::Function& function);
Result<> start_nvme(const pci::Function& function);

bool is_virtio_block(const pci::Function& function);
Result<> start_virtio_block(const pci::Function& function);

}  // namespace block
