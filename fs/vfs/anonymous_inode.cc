// A pipe, a socket or the like is made without an inode. It gets one late, when a program first
// locks it or changes its mode, owner or times. As on Linux, both ends of a pipe have the same one,
// and so do all the files that have no number: eventfds, epolls and their kin.
#include <linux/magic.h>

#include "fs/vfs/anonymous_inode.hh"
#include "fs/vfs/inode_extras.hh"

namespace {

FileSystem nameless = {"anon_inodefs", ANON_INODE_FS_MAGIC, device_number(0, 1)};

class LateInode final : public Inode, public SlabAllocated<LateInode> {
 public:
  explicit LateInode(const File::Identity& who)
      : Inode({&nameless, who.mode, who.user, who.group, 1, who.number}) {}
  Result<Ref<File>> open(int) override { return Error(ENXIO); }
};

Inode* shared_inode;

}  // namespace

Inode*& File::late_inode_slot() { return identity().number ? late_inode_ : shared_inode; }

[[gnu::noinline]] Inode* File::find_late_inode() {
  return std::atomic_ref(late_inode_slot()).load(acquire);  // pairs with make_inode()
}

Result<Inode*> File::make_inode() {
  Inode* existing = any_inode();
  if (existing) return existing;
  Ref<Inode> made = TRY(make_ref<LateInode>(identity()));
  // The reference keeps the last close from passing over the slot too soon.
  Ref<File> held = TRY(hold());
  if (!late_inodes_exist_.load(relaxed)) late_inodes_exist_.store(true);
  if (!std::atomic_ref(late_inode_slot()).compare_exchange_strong(existing, made.get()))
    return existing;
  return made.leak();
}

[[gnu::noinline]] void File::leave_late_inode() {
  Inode* inode = find_late_inode();
  if (inode && inode->extras()) inode->extras()->locks.release_all(this);
  if (late_inode_) late_inode_->unref();
}

[[gnu::noinline]] Result<Location> File::stand_in() {
  Identity who = identity();
  Status status;
  describe_without_inode(status, STATX_BASIC_STATS);
  who.mode = status.st_mode, who.user = status.st_uid, who.group = status.st_gid;
  // A scalable inode outlives its last reference by a grace period.
  Inode* inode = TRY(make_ref<StandIn>(nameless, *this, who)).get();
  if (any_inode()) {
    inode->counters.set_time(InodeCounters::kAccessed,
                             make_timestamp(status.st_atime, status.st_atime_nsec));
    inode->counters.set_time(InodeCounters::kChanged,
                             make_timestamp(status.st_mtime, status.st_mtime_nsec));
  }
  return Location{inode};
}

[[gnu::noinline]] void File::describe_without_inode(Status& status, u32 fields) {
  Identity who = identity();
  if (Inode* inode = any_inode()) [[unlikely]] {
    inode->describe(status, fields);
    status.st_ino = who.number;
    return;
  }
  status.st_dev = nameless.device;
  status.st_ino = who.number;
  status.st_mode = who.mode;
  status.st_uid = who.user;
  status.st_gid = who.group;
  status.st_nlink = (fields & STATX_NLINK) != 0;
  status.st_rdev = status.st_size = status.st_blocks = 0;
  status.set_times(0, 0, 0);
}
