// The table of mounts, and the changes that mount and umount make to it. There is one, for all
// processes.
//
// Its mutex keeps changes apart, and keeps every mount in it alive. Walks never take it. The caller
// of each change looks its paths up under the mutex, and has checked that it is root.
#pragma once

#include "fs/mount/types.hh"
#include "fs/vfs/path.hh"
#include "kernel/sched/mutex.hh"

class MountTable {
 public:
  // At boot. The mount is the top of the tree for good.
  void set_first(Ref<Mount> mount);

  // `flags` are the MS_ bits that mount takes. It returns the mount that is now on the target.
  struct Request {
    const FileSystemType& type;
    std::string_view source;
    u32 flags = 0;
    MountOptions options{""};
    u32 device = 0;  // that the source names, if the type needs one
  };
  Result<Mount*> add(const Path& target, const Request& request);
  Result<> bind(const Path& source, const Path& target, bool with_submounts);

  // These take the root of a mount, and fail with EINVAL for any other path.
  Result<> move(const Path& source, const Path& target);
  // With no options, it leaves the superblock as it is.
  Result<> remount(const Path& root, u32 flags, std::optional<MountOptions> options);
  Result<> set_bindable(const Path& root, bool bindable, bool with_submounts);

  enum class Unmounting : u8 { kIfIdle, kIfExpired, kLazily };
  Result<> unmount(const Path& root, Unmounting how, const Mount& callers_root);

  // In the order in which they were mounted.
  const auto& mounts() const { return mounts_; }

 private:
  Result<> graft(Mount& top, Path target);
  void prune(Mount& top);

  List<Mount, &Mount::in_table> mounts_;
};

extern Guarded<MountTable, Mutex> mount_table;
