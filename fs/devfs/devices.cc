#include "fs/devfs/devices.hh"

#include <linux/magic.h>

#include "fs/names/mount.hh"
#include "fs/names/naming.hh"

namespace {

struct Driver {
  u32 first, count;
  OpenDevice open;
};
std::array<Driver, 32> drivers;
unsigned driver_count;

FileSystem device_file_system = {"devtmpfs", TMPFS_MAGIC, device_number(0, 3)};
MemfsDirectory* root;

Result<> add_node(MemfsDirectory& directory, const Name& name, u32 mode, u32 user = 0,
                  u32 group = 0, u32 device = 0) {
  InodeAttributes attributes = {&device_file_system, mode, user, group};
  return directory.add(name, TRY(make_inode(attributes, directory, name, device)));
}

// The first call comes during boot, before any other core can make one.
MemfsDirectory& stored_root() {
  if (root) return *root;
  root = create_stored_root(device_file_system, 0755)->leak();
  if (!root || !add_node(*root, Name("pts"), S_IFDIR | 0755) ||
      !add_node(*root, Name("shm"), S_IFDIR | S_ISVTX | 0777)) {
    panic("no memory for /dev");
  }
  return *root;
}

// Leaves the last component in `path`.
Result<MemfsDirectory*> parent_of(std::string_view& path) {
  size_t slash = path.find('/');
  if (slash == path.npos) return &stored_root();
  Inode& inode = *TRY(stored_root().lookup(Name({path.begin(), slash})));
  if (!inode.is_directory()) return Error(ENOTDIR);
  path.remove_prefix(slash + 1);
  return static_cast<MemfsDirectory*>(&inode);
}

}  // namespace

void register_driver(u32 first, u32 count, OpenDevice open) {
  if (driver_count == drivers.size()) panic("too many device drivers");
  drivers[driver_count++] = {first, count, open};
}

Result<Ref<File>> open_device(u32 device, int flags) {
  for (const Driver& driver : std::span(drivers.data(), driver_count)) {
    if (major_of(device) == major_of(driver.first) &&
        minor_of(device) - minor_of(driver.first) < driver.count) {
      return driver.open(device, flags);
    }
  }
  return Error(ENXIO);
}

Directory& device_directory() { return stored_root(); }

Result<> add_device_node(std::string_view name, u32 device, u32 permissions, u32 user, u32 group) {
  MemfsDirectory* directory = TRY(parent_of(name));
  return add_node(*directory, Name(name), S_IFCHR | permissions, user, group, device);
}

Result<Borrowed<Inode>> find_device_node(std::string_view name) {
  MemfsDirectory* directory = TRY(parent_of(name));
  return directory->lookup(Name(name));
}

void remove_device_node(std::string_view name) {
  Result<MemfsDirectory*> directory = parent_of(name);
  if (!directory) return;
  // The node may have been removed already, by root.
  if (auto node = (*directory)->lookup(Name(name))) {
    static_cast<void>((*directory)->remove(Name(name), **node));
  }
}
