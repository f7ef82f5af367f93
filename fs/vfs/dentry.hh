// A directory entry: one name of an inode, which stays the same object when it is renamed. Open
// files, mappings and mounts keep theirs, and so know their paths without searching.
//
// An inode has the dentry of its first name inside it, and one count serves both. Each later name
// is a HardLink. Either kind keeps its parent and its name after it is unlinked.
//
// Whoever moves or removes a name locks its dentry. That makes the version odd, so readers take no
// lock: they wait for an even version, and try again if it has moved.
#pragma once

#include "fs/name_table/name.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"
#include "kernel/sync/spinlock.hh"

class Directory;
class Inode;
struct Attachment;

class alignas(kCacheLine) Dentry : Pinned {
  struct LongName;

 public:
  // A name with the memory that it needs, so that giving it to a dentry cannot fail.
  class NewName : Pinned {
   public:
    ~NewName();
    Result<> prepare(const Name& name) {
      return name.stored_words() <= kShortWords ? Result<>() : allocate(name);
    }

   private:
    friend class Dentry;
    Result<> allocate(const Name& name);
    LongName* long_name_ = nullptr;
  };

  explicit Dentry(Inode& inode) : inode_(inode) {}
  ~Dentry();

  Inode& inode() const { return inode_; }
  // Null for a root, and before it has a name. Acquire: pairs with move().
  Directory* parent() const { return parent_.load(acquire); }
  bool is_unlinked() const { return is_unlinked_.load(relaxed); }
  bool is_mount_point() const { return attachments.load(relaxed); }
  // Whether the caller's namespace has a mount here, which keeps it from moving or removing this.
  bool is_pinned() const { return is_mount_point() && has_callers_mount(); }

  // Copies the name to the end of the buffer, and returns it with the parent that it had then.
  struct Snapshot {
    Directory* parent = nullptr;
    size_t length = 0;  // nothing is copied if it is more than the buffer's
  };
  Snapshot copy_name(std::span<char> buffer) const;

  // Before anyone else can see it.
  Result<> set_name(Directory& parent, const Name& name);

  [[gnu::always_inline]] void lock() {
    lock_.lock();
    version_.store(version_.load(relaxed) + 1, relaxed);
    std::atomic_thread_fence(release);  // pairs with the fence in copy_name()
  }
  void unlock() {
    version_.store(version_.load(relaxed) + 1, release);  // pairs with copy_name()
    lock_.unlock();
  }
  // If it is not, the last holder's changes are visible.
  bool is_locked() const {
    bool held = lock_.held();
    std::atomic_thread_fence(acquire);  // pairs with unlock()
    return held;
  }
  // These three need the lock, unless nobody else can see it.
  void move(Directory& parent, const Name& name, NewName& prepared);
  void mark_unlinked() { is_unlinked_.store(true, relaxed); }
  void mark_linked() { is_unlinked_.store(false, relaxed); }

  // For one that nothing can reach any more.
  Ref<Directory> take_parent();

  // What is mounted here, through each mount in which the dentry can be seen.
  std::atomic<Attachment*> attachments = nullptr;

 private:
  static constexpr size_t kShortWords = 3;
  static bool is_long(size_t length) { return length >= kShortWords * sizeof(u64); }
  bool has_callers_mount() const;
  void store_name(const Name& name, NewName& prepared);

  Inode& inode_;
  std::atomic<Directory*> parent_ = nullptr;  // counted
  SpinLock lock_;
  std::atomic<u32> version_ = 0;
  std::atomic<bool> is_unlinked_ = false;
  u8 length_ = 0;
  union {
    std::array<u64, kShortWords> short_name_;
    LongName* long_name_;
  };
};
static_assert(sizeof(Dentry) == kCacheLine);

// A second or later name. It counts a reference to its inode.
class HardLink final : public Refcounted, public Dentry, public SlabAllocated<HardLink> {
 public:
  explicit HardLink(Inode& inode);

 private:
  ~HardLink() override;
};
