// A node of the file tree, and the operations that a file system gives it.
//
// Names and open files count references to it, always scalably, so a borrowed inode can be kept
// with Ref<Inode>(*inode).
#pragma once

#include <asm/stat.h>
#include <linux/stat.h>

#include "fs/vfs/dentry.hh"
#include "fs/vfs/inode_counters.hh"
#include "fs/vfs/superblock.hh"
#include "kernel/cred/credentials.hh"
#include "kernel/lib/format.hh"
#include "vm/space/page_source.hh"

class File;

// What stat reports. It starts with only its constant parts, since clearing the rest is slow.
struct Status : stat {
  Status() {  // NOLINT(cppcoreguidelines-pro-type-member-init)
    st_blksize = kPageSize;
    __pad0 = __unused[0] = __unused[1] = __unused[2] = 0;
  }
  void set_times(Timestamp accessed, Timestamp modified, Timestamp changed) {
    st_atime = seconds_of(accessed), st_atime_nsec = nanoseconds_of(accessed);
    st_mtime = seconds_of(modified), st_mtime_nsec = nanoseconds_of(modified);
    st_ctime = seconds_of(changed), st_ctime_nsec = nanoseconds_of(changed);
  }
};

// What a new inode starts with.
struct InodeAttributes {
  Superblock* superblock;
  u32 mode;  // type and permissions
  u32 user = 0, group = 0;
  u32 links = 1;
  u64 number = 0;  // zero for a fresh one
};

// What chmod, chown or utimes does.
struct AttributeChange {
  static constexpr u32 kSame = -1;
  static constexpr Timestamp kSameTime = INT64_MIN, kNow = INT64_MIN + 1;

  u32 permissions = kSame, user = kSame, group = kSame;
  Timestamp accessed = kSameTime, modified = kSameTime;
};

// Unique, from this core's own sequence, and never reused.
u64 allocate_inode_number();

inline constexpr u32 kMayExecute = 1, kMayWrite = 2, kMayRead = 4;

class Inode : public PageSource {
 public:
  u32 mode() const { return mode_.load(relaxed); }
  u32 type() const { return type_; }
  bool is_directory() const { return type() == S_IFDIR; }
  bool is_link() const { return type() == S_IFLNK; }
  // A device, a FIFO or a socket, whose contents are not the file system's.
  bool is_special() const {
    return class_ != Class::kRegular && type() != S_IFREG && !is_directory() && !is_link();
  }
  u32 user() const { return user_.load(relaxed); }
  u32 group() const { return group_.load(relaxed); }
  u64 number() const { return number_; }
  Superblock& superblock() const { return superblock_; }

  // Few inodes have any mark, so a common path passes over all that it cares about with one test.
  enum Mark : u8 {
    kObserved = 1,            // its superblock observes changes
    kWatched = 2,             // see notices.hh
    kInWatchedDirectory = 4,  // it is, or has been
    kLeased = 8,              // it is, or has been
    kImmutable = 16,          // these three are set by chattr
    kAppendOnly = 32,
    kNoDump = 64,
    kHasAcl = 128,  // it has, or has had, an access control list of either kind
  };
  static constexpr u8 kAnnounced = kWatched | kInWatchedDirectory;
  static constexpr u8 kRestricted = kImmutable | kAppendOnly;
  u8 marks() const { return marks_.load(relaxed); }
  bool has_mark(u8 any_of) const { return __builtin_expect((marks() & any_of) != 0, 0); }
  void add_marks(u8 added) {
    if (added & ~marks()) marks_.fetch_or(added);
  }
  void remove_marks(u8 removed) { marks_.fetch_and(~removed); }
  Result<> refuse_if(u8 any_of) const { return Error(has_mark(any_of) ? EPERM : 0); }

  // `wanted` is a union of kMay bits. It goes by the inode alone: Path::permit() asks the mount
  // too.
  Result<> permit(const Credentials& who, u32 wanted) const {
    u32 everyone = wanted * (S_IXUSR | S_IXGRP | S_IXOTH);
    u32 denied = ~mode() & everyone;
    if (!denied && !has_mark(kHasAcl)) return {};
    if (who.user.fs == user() && !(denied & S_IRWXU)) [[likely]]
      return {};
    return permit_by_class(who, wanted);
  }
  bool owned_by(const Credentials& who) const {
    return who.can(CAP_FOWNER) || who.user.fs == user();
  }

  // The root keeps the superblock alive, and every named inode keeps its parent.
  void become_root();

  // These check nothing.
  void set_permissions(u32 permissions);
  void set_owner(u32 user, u32 group);
  void drop_set_id_bits(const Credentials& who);
  // This one does not tell the superblock.
  void apply(const AttributeChange& change) {
    auto set = [](std::atomic<u32>& field, u32 value) {
      if (field.load(relaxed) != value) field.store(value, relaxed);
    };
    auto set_time = [this](InodeCounters::Stamp stamp, Timestamp time) {
      if (time == AttributeChange::kSameTime) return;
      counters.set_time(stamp, time == AttributeChange::kNow ? timestamp_now() : time);
    };
    if (change.permissions != AttributeChange::kSame) set(mode_, type() | change.permissions);
    if (change.user != AttributeChange::kSame) set(user_, change.user);
    if (change.group != AttributeChange::kSame) set(group_, change.group);
    counters.stamp(InodeCounters::kLinks, InodeCounters::kChanged);
    set_time(InodeCounters::kAccessed, change.accessed);
    set_time(InodeCounters::kChanged, change.modified);
  }
  // Before anyone else can see it, for a file system that learns the number late.
  void set_number(u64 number) { number_ = number; }
  void add_links(i64 delta) { counters.add(InodeCounters::kLinks, delta); }

  // Reads only the lines that `fields`, a union of STATX_ bits, needs. Any other field is zero,
  // unless it says what the inode is, whose it is, or how large.
  void describe(Status& status, u32 fields);

  // The caller has checked permissions and has a reference, and afterwards gives the file its path.
  // It may sleep, unless the inode is a RegularFile.
  virtual Result<Ref<File>> open(int flags) = 0;
  // The caller has a reference. It may sleep.
  virtual Result<> truncate(u64 /*size*/) { return Error(EINVAL); }

  // Each is null unless the inode is one.
  class RegularFile* as_regular();
  class ProxyInode* as_proxy();

  Result<Page*> page_for_fault(u64, bool) override { return Error(EFAULT); }
  Page* resident_page(u64) override { return nullptr; }
  Label label() const final { return {superblock_.device(), number_}; }

  // What is counted to keep one of its dentries. It reads neither.
  Refcounted& holder_of(Dentry& name) {
    if (&name == &dentry) return *this;
    return static_cast<HardLink&>(name);
  }

  // Locks, watches and the like, which few inodes have. Acquire: pairs with make_extras().
  struct InodeExtras* extras() const { return extras_.load(acquire); }
  Result<InodeExtras*> make_extras();

 protected:
  // The classes that common paths tell apart without a virtual call.
  enum class Class : u8 { kOther, kRegular, kCachedDirectory, kProxy };

  explicit Inode(const InodeAttributes& attributes, Class own_class = Class::kOther);
  ~Inode() override;

  // What stat says of the contents. The size need be right only if it is wanted. If it leaves a
  // blocker, stat waits for that and asks again.
  struct Contents {
    u64 size = 0;
    u32 represented_device = 0;
    u32 stored_pages = 0;  // beside those that its counters have
  };
  virtual Contents describe_contents(bool /*wants_size*/) const { return {}; }
  // Whether the caller has rights that the mode denies.
  virtual bool exempts_caller() const { return false; }

  const Class class_;

 private:
  Result<> permit_by_class(const Credentials& who, u32 wanted) const;

  bool is_root_ = false;
  std::atomic<u8> marks_;
  const u32 type_;
  u64 number_;
  Superblock& superblock_;
  std::atomic<InodeExtras*> extras_ = nullptr;

 public:
  Dentry dentry{*this};  // its first name
  InodeCounters counters;

 private:
  // Away from what a listing or an unlink reads. A derived class fills the rest of their line.
  std::atomic<u32> mode_, user_, group_;
};
