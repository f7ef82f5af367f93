#include "fs/devfs/devices.hh"

#include <linux/magic.h>

#include "fs/devfs/devpts.hh"
#include "fs/memfs/superblock.hh"
#include "fs/mount/types.hh"
#include "fs/vfs/directory.hh"

namespace {

Mount* devfs;

const FileSystemType devtmpfs("devtmpfs", [] { return devfs->clone(devfs->root()); });

}  // namespace

Result<> add_node(std::string_view name, u32 mode, u32 device) {
  Superblock& superblock = devfs->superblock();
  InodeAttributes attributes = {&superblock, mode, 0, 0, S_ISDIR(mode) ? 2U : 1U};
  return static_cast<Directory&>(superblock.root())
      .add(Name(name), TRY(superblock.create_inode(attributes, device)));
}

Result<> start_devfs() {
  Superblock::Traits traits = MemfsSuperblock::kTmpfs;
  traits.type = "devtmpfs";
  devfs = TRY(mount_memfs(traits, 0755)).leak();
  TRY(add_node("pts", S_IFDIR | 0755));
  TRY(add_node("shm", S_IFDIR | S_ISVTX | 0777));
  add_memory_devices();
  TRY(add_block_devices());
  return start_devpts();
}

void add_device(std::string_view name, u32 device, u32 permissions, OpenDevice open) {
  register_driver(device, 1, open);
  if (!add_node(name, S_IFCHR | permissions, device)) panic("no memory for /dev");
}
