#include "fs/vfs/special_node.hh"

namespace {

struct Driver {
  u32 first, count;
  OpenDevice open;
};
std::array<Driver, 32> drivers;
unsigned driver_count;

Result<Ref<File>> open_device(u32 device, int flags) {
  for (const Driver& driver : std::span(drivers.data(), driver_count)) {
    if (major_of(device) == major_of(driver.first) &&
        minor_of(device) - minor_of(driver.first) < driver.count) {
      return driver.open(device, flags);
    }
  }
  return Error(ENXIO);
}

}  // namespace

void register_driver(u32 first, u32 count, OpenDevice open) {
  if (driver_count == drivers.size()) panic("too many device drivers");
  drivers[driver_count++] = {first, count, open};
}

Result<Ref<File>> SpecialNode::open(int flags) {
  if (type() == S_IFIFO) return open_fifo(*this, flags);
  if (type() == S_IFCHR) return open_device(device_, flags);
  if (type() == S_IFBLK) return open_block_device(device_, flags);
  return Error(ENXIO);
}
