// A superblock: one file system, wherever it is mounted and however often.
//
// Its root counts a reference to it. When the last mount has gone, deferred work takes the tree
// apart, and the superblock goes with its last inode.
#pragma once

#include "fs/vfs/mount_options.hh"
#include "kernel/lib/format.hh"
#include "kernel/lib/hook.hh"
#include "kernel/lib/list.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sched/work.hh"
#include "kernel/sync/refcache.hh"
#include "kernel/sync/spinlock.hh"

class Inode;
class Mount;
struct AttributeChange;
struct InodeAttributes;
struct XattrChange;

// A device number, as stat and mknod encode it.
constexpr u32 device_number(u32 major, u32 minor) {
  return (minor & 0xff) | major << 8 | (minor & ~0xffU) << 12;
}
constexpr u32 major_of(u32 device) { return device >> 8 & 0xfff; }
constexpr u32 minor_of(u32 device) { return (device & 0xff) | (device >> 12 & 0xfff00); }

// A mount, as its superblock lists it. Mount, in mount.hh, is the whole of it.
struct MountLink {
  ListLink<MountLink> in_superblock, on_superblock;
};

class Superblock : public Refcounted {
 public:
  struct Traits {
    const char* type = nullptr;
    u32 magic = 0;
    bool is_synthetic = false;  // its inodes are made afresh at each lookup, and cannot be changed
    bool has_xattrs = false;
    bool is_shmem = false;  // /proc counts its files' pages as shared memory
    bool observes_changes = false;
    // A server decides. Its directories' operations may sleep, and it has no files without names.
    bool is_remote = false;
  };

  u32 device() const { return device_; }
  // It has one from its first mount until after its last.
  Inode& root() const { return *root_; }

  // Makes an inode that has no name yet. `device` is for a device node, and `target` for a link.
  virtual Result<Ref<Inode>> create_inode(const InodeAttributes& attributes, u32 device = 0,
                                          std::string_view target = {});

  // Applies all the options or none, and refuses any that it does not know. It may sleep.
  virtual Result<> configure(MountOptions options);
  // For /proc/mounts, each after a comma.
  virtual void print_options(TextSink& /*text*/) const {}

  // For statfs. Blocks are pages. It may sleep.
  struct Capacity {
    u64 blocks = 0, free_blocks = 0, inodes = 0, free_inodes = 0;
    u64 blocks_for_root = 0;
  };
  virtual Capacity capacity() { return {}; }

  // If the traits ask for it, this hears of each change, from changes.hh. It must not sleep.
  enum class Change : u8 { kEntries, kContents, kAttributes };
  virtual void changed(Inode& /*inode*/, Change /*change*/) {}
  // It then also carries out chmod, chown and utimes. The inode is borrowed, yet this may sleep.
  virtual Result<> change_attributes(Inode& inode, const AttributeChange& change);
  // An extended attribute is about to change, unless this refuses. They are locked meanwhile.
  virtual Result<> admit_xattr_change(Inode& /*inode*/, const XattrChange& /*change*/) {
    return {};
  }

  // For syncfs. The caller has a reference, so it may sleep.
  virtual Result<> sync() { return {}; }
  // Its flags are about to be set, at its first mount or a remount. It may sleep.
  virtual Result<> prepare_for(u32 /*new_flags*/) { return {}; }
  // Its last mount is idle, and has been unmounted. It may sleep.
  virtual void leave_store() {}

  // The inode with this number on which something is mounted, if there is one.
  Borrowed<Inode> find_mount_point(u64 number);

  const Traits traits;
  std::atomic<u32> flags = 0;  // MS_RDONLY, MS_SYNCHRONOUS, MS_DIRSYNC and MS_LAZYTIME
  std::atomic<bool> has_had_watches = false;

 protected:
  explicit Superblock(const Traits& traits) : Refcounted(Mode::kScalable), traits(traits) {}
  ~Superblock() override;
  // Removes every name, once nothing can reach them. It has safe points.
  virtual void dismantle() {}

 private:
  friend class Mount;

  class Shutdown final : public Work {
   public:
    explicit Shutdown(Superblock& superblock) : superblock_(superblock) {}

   private:
    void run() override;
    Superblock& superblock_;
  };

  Result<> allocate_device();

  u32 device_ = 0;
  Inode* root_ = nullptr;  // counted
  std::atomic<bool> has_had_mount_points_ = false;

  struct Mounts {
    List<MountLink, &MountLink::in_superblock> showing;   // those that show this file system
    List<MountLink, &MountLink::on_superblock> covering;  // those that are mounted on its inodes
  };
  alignas(kCacheLine) Guarded<Mounts> mounts_;
  Shutdown shutdown_{*this};
};

// For sync, and before the machine stops. They may sleep.
inline HookList<void()> sync_hooks;

// The references that closed files, mappings and removed names held are given up some epochs later.
// This waits for them, but only until `done()`, and returns that.
bool await_released_references(auto done) {
  constexpr unsigned kLongestChain = 8;  // of objects that each wait for a grace period
  for (unsigned round = 0; round < kLongestChain; round++) {
    await_grace_period();
    if (done()) return true;
    flush_work();
  }
  return false;
}
