// The GUID partition table (UEFI specification, chapter 5).
#pragma once

#include "kernel/dev/block/device.hh"

namespace block {

// At boot: adds the partitions of a whole disk. One with no sound table has none.
Result<> read_partitions(Device& disk);

}  // namespace block
