#include "fs/vfs/superblock.hh"

#include "fs/vfs/id_allocator.hh"
#include "fs/vfs/inode_extras.hh"
#include "fs/vfs/notices.hh"
#include "fs/vfs/path.hh"

namespace {
constinit IdAllocator minor_numbers;
}  // namespace

Superblock::~Superblock() { minor_numbers.free(minor_of(device_)); }

Result<> Superblock::allocate_device() {
  device_ = device_number(0, TRY(minor_numbers.allocate()));
  return {};
}

Result<Ref<Inode>> Superblock::create_inode(const InodeAttributes&, u32, std::string_view) {
  return Error(EPERM);
}

Result<> Superblock::configure(MountOptions options) {
  return options.for_each([](MountOption) { return Result<>(Error(EINVAL)); });
}

Result<> Superblock::change_attributes(Inode& inode, const AttributeChange& change) {
  if (traits.has_xattrs && inode.extras() && change.permissions != AttributeChange::kSame) {
    TRY(inode.extras()->xattrs.change_mode(change));
  } else {
    inode.apply(change);
  }
  changed(inode, Change::kAttributes);
  return {};
}

Borrowed<Inode> Superblock::find_mount_point(u64 number) {
  if (!has_had_mount_points_.load(relaxed)) return nullptr;
  for (auto mounts = mounts_.lock(); MountLink & link : mounts->covering) {
    Borrowed<Inode> inode = static_cast<Mount&>(link).attachment()->point.get().inode;
    if (inode->number() == number) return inode;
  }
  return nullptr;
}

// The root's reference keeps the superblock until the end.
void Superblock::Shutdown::run() {
  notices::announce_unmount(superblock_);
  superblock_.dismantle();
  superblock_.root().unref();
}
