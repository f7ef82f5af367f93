// A mount: a tree of one file system, with flags that say how it may be used from here.
//
// Every path that is kept counts a reference to its mount, scalably, and so does the attachment
// that puts it in the tree of mounts. A detached mount lives until its last user leaves.
//
// Files that are open for writing are also counted, on each core. To learn that a count is zero and
// will stay so, umount and remount *hold* the mount: a walk that would enter it, or a call that
// would write, answers "would block" until they have decided.
#pragma once

#include <linux/mount.h>

#include "fs/vfs/inode.hh"
#include "kernel/sched/completion.hh"

class Mount final : public Refcounted, public MountLink, public SlabAllocated<Mount> {
 public:
  // Its flags are MS_ bits, and these, which take the place of some that no mount keeps.
  static constexpr u32 kSuperblockReadOnly = MS_KERNMOUNT, kWritesHeld = MS_SUBMOUNT,
                       kEntryHeld = MS_NOREMOTELOCK, kExpiring = MS_NOSEC;
  static constexpr u32 kReadOnly = MS_RDONLY | kSuperblockReadOnly;
  static constexpr u32 kAccessTimeFlags = MS_NOATIME | MS_NODIRATIME | MS_RELATIME;
  static constexpr u32 kSettableFlags =
      MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOSYMFOLLOW | kAccessTimeFlags;

  // The first mount of a new file system, whose root this inode becomes. It is not attached.
  static Result<Ref<Mount>> create(Ref<Inode> root);
  // Another, with the same flags and source, that shows what lies under one of this one's dentries.
  Result<Ref<Mount>> clone(Dentry& root) const;

  Superblock& superblock() const { return root_.inode().superblock(); }
  Dentry& root() const { return root_; }
  u32 id() const { return id_; }
  std::string_view source() const { return {source_.data(), source_.size()}; }
  // Before it is attached.
  Result<> set_source(std::string_view source);

  u32 flags() const { return flags_.load(relaxed); }
  void change_flags(u32 mask, u32 values);

  // EROFS, or it would block. Whoever goes on to pass a safe point must count itself as a writer.
  Result<> check_writable() const {
    if (flags() & (kReadOnly | kWritesHeld)) [[unlikely]]
      return check_writable_slowly();
    return {};
  }
  void add_writers(i64 change) const {
    std::atomic<i64>& count = writers_[this_core()].count;
    count.store(count.load(relaxed) + change, relaxed);
  }
  // For a walk that is about to come in from the parent. It would block, or succeeds.
  Result<> enter() {
    if (flags() & (kEntryHeld | kExpiring)) [[unlikely]]
      return enter_slowly();
    return {};
  }

  // Null for the first mount, and for one that is not in the tree. Acquire: pairs with attach().
  Attachment* attachment() const { return attachment_.load(acquire); }
  Mount* parent() const;

  // The rest is for the table of mounts, under its mutex.

  // `flag` is kWritesHeld or kEntryHeld. It takes effect on every core within a grace period.
  void hold(u32 flag, Completion& until);
  void release_hold();
  i64 count_writers() const;
  // Calls visit(Mount&) for each mount of the superblock, attached or not. It may sleep.
  void for_each_of_superblock(auto visit) {
    for (Ref<Mount> mount; (mount = next_of_superblock(mount.get()));) visit(*mount);
  }

  // Whether its superblock has no other. It may sleep.
  bool is_sole() {
    bool has_others = false;
    for_each_of_superblock([&](Mount& each) { has_others |= &each != this && !each.has_left; });
    return !has_others;
  }

  // Puts the mount on a dentry of `parent`, or moves it there. ENOENT if that has been unlinked.
  Result<> attach(Mount& parent, Dentry& point);
  // The same for a place that is made already, and whether or not it has been unlinked.
  void attach(Attachment& place);
  // The mount may expire.
  void detach();

  ListLink<Mount> sibling, in_table;
  List<Mount, &Mount::sibling> children;
  std::atomic<const Namespace*> owner = nullptr;  // of its table, unless that is the first
  bool is_in_table = false;
  bool has_left = false;      // it was idle when it was unmounted, and only waits to expire
  bool is_from_boot = false;  // no program has mounted it yet

 private:
  struct alignas(kCacheLine) Writers {
    std::atomic<i64> count = 0;
  };

  Mount(Dentry& root, HeapArray<Writers> writers);
  static Result<Ref<Mount>> allocate(Dentry& root);
  ~Mount() override;
  void expire() override;
  void leave_parent();
  Result<> check_writable_slowly() const;
  Result<> enter_slowly();
  Result<> check_not_held(u32 flag) const;
  Ref<Mount> next_of_superblock(const Mount* previous) const;

  alignas(kCacheLine) Dentry& root_;  // counted
  std::atomic<u32> flags_ = 0;
  u32 id_ = 0;
  HeapArray<Writers> writers_;
  std::atomic<Attachment*> attachment_ = nullptr;
  std::atomic<Completion*> hold_ = nullptr;  // counted by whoever holds the mount
  HeapArray<char> source_;
};
