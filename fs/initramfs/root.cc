#include "fs/initramfs/root.hh"

#include <linux/magic.h>

#include "fs/devfs/devices.hh"
#include "fs/initramfs/initramfs.hh"
#include "fs/memfs/shmem.hh"
#include "fs/memfs/superblock.hh"
#include "fs/mount/namespace.hh"
#include "fs/names/naming.hh"
#include "fs/vfs/anonymous_inode.hh"
#include "fs/vfs/namespace_inode.hh"
#include "kernel/log/log.hh"
#include "kernel/random/random.hh"

namespace {

constexpr u32 kDefaultUmask = 022;

// The archive may have made the mount point already.
Result<> mount_on(PathWalk walk, std::string_view path, std::string_view type) {
  Leaf leaf = TRY(walk.find_leaf(path));
  if (leaf.directory->check_absent(leaf.name))
    TRY(create_node(walk.credentials(), leaf, S_IFDIR | 0755));
  LockedMounts table(walk.credentials());
  Path target = TRY(walk.find(path));
  TRY(table->add(target, {*FileSystemType::named(type), type}))->is_from_boot = true;
  return {};
}

Result<> link(PathWalk walk, std::string_view path, std::string_view target) {
  Leaf leaf = TRY(walk.find_leaf(path));
  return create_symbolic_link(walk.credentials(), leaf, target);
}

Result<> add_kernel_trees(const FsContext& context) {
  const Credentials root_user;
  PathWalk walk(context, root_user);
  TRY(mount_on(walk, "/dev", "devtmpfs"));
  TRY(mount_on(walk, "/dev/pts", "devpts"));
  TRY(mount_on(walk, "/proc", "proc"));
  TRY(mount_on(walk, "/sys", "sysfs"));
  TRY(link(walk, "/dev/fd", "/proc/self/fd"));
  TRY(link(walk, "/dev/stdin", "/proc/self/fd/0"));
  TRY(link(walk, "/dev/stdout", "/proc/self/fd/1"));
  return link(walk, "/dev/stderr", "/proc/self/fd/2");
}

Result<Ref<FsContext>> create_empty_root() {
  Ref<Mount> mount =
      TRY(mount_memfs({.type = "rootfs", .magic = TMPFS_MAGIC, .has_xattrs = true}, 0755));
  TRY(mount->set_source("rootfs"));
  LockedMounts(Credentials())->set_top(mount);
  DirectoryPath root = TRY(DirectoryPath::of(Path::root_of(*mount)));
  return make_ref<FsContext>(root, root, kDefaultUmask);
}

}  // namespace

Result<Ref<FsContext>> mount_root(std::span<const u8> initramfs, void (*consumed)(size_t)) {
  Name::seed = random_word() | 1;  // before the first name is hashed
  Ref<FsContext> context = TRY(create_empty_root());
  TRY(start_anonymous_inodes());
  TRY(start_shmem());
  TRY(start_devfs());
  unpack_initramfs(*context, initramfs, consumed);
  if (Result<> added = add_kernel_trees(*context); !added)
    log_warning("initramfs: cannot mount /dev, /proc and /sys over it (error %d)", added.error());
  TRY(start_namespace_inodes());
  return context;
}
