// A namespace's table of mounts, and the changes that mount and its kin make to it.
//
// One mutex keeps all changes apart, since tables share superblocks and dentries, and keeps every
// mount in a table alive. Walks never take it. The caller of each change looks its paths up under
// the mutex, and has checked its privilege.
#pragma once

#include "fs/mount/tree.hh"
#include "fs/mount/types.hh"
#include "kernel/sched/mutex.hh"

class MountTable {
 public:
  // Null for the first table.
  explicit constexpr MountTable(const Namespace* owner) : owner_(owner) {}

  // These two fill an empty table with a tree, and empty one.
  void set_top(Ref<Mount> top);
  void clear();
  // Null if it is empty.
  Mount* top() const { return top_; }
  bool contains(const Mount& mount) const {
    return mount.is_in_table && mount.owner.load(relaxed) == owner_;
  }
  // EINVAL unless the path is the root of one of its mounts.
  Result<Mount*> mount_at(const Path& root) const;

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
  // The first half of that.
  Result<> copy_for_binding(const Path& source, bool with_submounts, CopiedTree& copy) const;
  // Moves in the whole of another table.
  Result<> take_all_from(MountTable& other, const Path& target);
  // Puts one mount in the place of the one that has `root`, and that one on a path beneath it.
  Result<> pivot(const Path& root, const Path& new_root, const Path& place_for_old);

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
  Result<Path> place_for(const Mount& top, const Path& target) const;
  Result<> graft(Mount& top, const Path& target);
  void enter(Mount& top);
  void leave(Mount& top);
  void prune(Mount& top);

  const Namespace* owner_;
  Mount* top_ = nullptr;  // counted
  List<Mount, &Mount::in_table> mounts_;
};

// Under the mutex. It is attached nowhere.
Result<Ref<Mount>> create_configured_mount(const MountTable::Request& request);

extern Mutex mount_mutex;
