#include "fs/vfs/anonymous_inode.hh"

#include <linux/magic.h>

#include "fs/vfs/inode_extras.hh"

namespace {

class AnonymousSuperblock final : public Superblock, public SlabAllocated<AnonymousSuperblock> {
 public:
  AnonymousSuperblock() : Superblock({"anon_inodefs", ANON_INODE_FS_MAGIC}) {}
};

class AnonymousInode final : public Inode, public SlabAllocated<AnonymousInode> {
 public:
  explicit AnonymousInode(const InodeAttributes& attributes) : Inode(attributes) {}
  Result<Ref<File>> open(int) override { return Error(ENXIO); }
};

Mount* anonymous_mount;
Inode* shared_inode;

}  // namespace

Result<> start_anonymous_inodes() {
  Ref<Superblock> superblock = TRY(make_ref<AnonymousSuperblock>());
  Ref<Inode> root = TRY(make_ref<AnonymousInode>(InodeAttributes{superblock.get(), 0}));
  anonymous_mount = TRY(Mount::create(std::move(root))).leak();
  return {};
}

ProxyInode* Inode::as_proxy() {
  return class_ == Class::kProxy ? static_cast<ProxyInode*>(this) : nullptr;
}

Inode*& File::anonymous_inode_slot() { return identity().number ? anonymous_inode_ : shared_inode; }

[[gnu::noinline]] Inode* File::find_anonymous_inode() {
  return std::atomic_ref(anonymous_inode_slot()).load(acquire);  // pairs with make_inode()
}

Result<Inode*> File::make_inode() {
  Inode* existing = any_inode();
  if (existing) return existing;
  Identity who = identity();
  Ref<Inode> made = TRY(make_ref<AnonymousInode>(InodeAttributes{
      &anonymous_mount->superblock(), who.mode, who.user, who.group, 1, who.number}));
  // The reference keeps the last close from passing over the slot too soon.
  Ref<File> held = TRY(hold());
  if (!anonymous_inodes_exist_.load(relaxed)) anonymous_inodes_exist_.store(true);
  if (!std::atomic_ref(anonymous_inode_slot()).compare_exchange_strong(existing, made.get()))
    return existing;
  return made.leak();
}

[[gnu::noinline]] void File::leave_anonymous_inode() {
  Inode* inode = find_anonymous_inode();
  if (inode && inode->extras()) inode->extras()->locks.release_all(this);
  if (anonymous_inode_) anonymous_inode_->unref();
}

[[gnu::noinline]] Result<Path> File::proxy_path() {
  Status status;
  describe_without_inode(status, STATX_BASIC_STATS);
  InodeAttributes attributes = {&anonymous_mount->superblock(),
                                status.st_mode,
                                status.st_uid,
                                status.st_gid,
                                1,
                                status.st_ino};
  // A scalable inode outlives its last reference by a grace period.
  Inode& inode = *TRY(make_ref<ProxyInode>(attributes, *this));
  if (any_inode()) {
    inode.counters.set_time(InodeCounters::kAccessed,
                            make_timestamp(status.st_atime, status.st_atime_nsec));
    inode.counters.set_time(InodeCounters::kChanged,
                            make_timestamp(status.st_mtime, status.st_mtime_nsec));
  }
  return Path::of(*anonymous_mount, inode);
}

[[gnu::noinline]] void File::describe_without_inode(Status& status, u32 fields) {
  Identity who = identity();
  if (Inode* inode = any_inode()) [[unlikely]] {
    inode->describe(status, fields);
    status.st_ino = who.number;
    return;
  }
  status.st_dev = anonymous_mount->superblock().device();
  status.st_ino = who.number;
  status.st_mode = who.mode;
  status.st_uid = who.user;
  status.st_gid = who.group;
  status.st_nlink = (fields & STATX_NLINK) != 0;
  status.st_rdev = status.st_size = status.st_blocks = 0;
  status.set_times(0, 0, 0);
}
