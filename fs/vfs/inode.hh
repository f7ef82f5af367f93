// A node of the file tree. Directory entries and open files count references to it, always
// scalably, so a borrowed inode can be kept with Ref<Inode>(*inode).
#pragma once

#include <asm/stat.h>
#include <linux/stat.h>

#include "fs/vfs/inode_counters.hh"
#include "kernel/cred/credentials.hh"
#include "kernel/lib/format.hh"
#include "vm/space/page_source.hh"

class Directory;
class File;
class Inode;

// One mounted tree.
struct FileSystem {
  const char* type = nullptr;
  u32 magic = 0;
  u32 device = 0;
  std::atomic<u32> flags = 0;  // MS_RDONLY and the like
  bool is_shmem = true;  // /proc counts its files' pages as shared memory, as Linux does for tmpfs
};

// A device number, as stat and mknod encode it.
constexpr u32 device_number(u32 major, u32 minor) {
  return (minor & 0xff) | major << 8 | (minor & ~0xffU) << 12;
}
constexpr u32 major_of(u32 device) { return device >> 8 & 0xfff; }
constexpr u32 minor_of(u32 device) { return (device & 0xff) | (device >> 12 & 0xfff00); }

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
  FileSystem* file_system;
  u32 mode;  // type and permissions
  u32 user = 0, group = 0;
  u32 links = 1;
  u64 number = 0;  // zero for a fresh one
};

// Unique, from this core's own sequence, and never reused.
u64 allocate_inode_number();

// An inode and the name by which it was reached. The pointers are borrowed.
struct Location {
  Inode* inode = nullptr;
  Directory* parent = nullptr;
  u64 name_hash = 0;
};

inline constexpr u32 kMayExecute = 1, kMayWrite = 2, kMayRead = 4;

class Inode : public PageSource {
 public:
  u32 mode() const { return mode_.load(relaxed); }
  u32 type() const { return mode() & S_IFMT; }
  bool is_directory() const { return type() == S_IFDIR; }
  bool is_link() const { return type() == S_IFLNK; }
  u32 user() const { return user_.load(relaxed); }
  u32 group() const { return group_.load(relaxed); }
  u64 number() const { return number_; }
  FileSystem& file_system() const { return *file_system_; }
  // False for an inode that is made afresh at each lookup.
  bool is_stored() const;

  // `wanted` is a union of kMay bits. EACCES, or EROFS.
  Result<> permit(const Credentials& who, u32 wanted) const {
    if (wanted & kMayWrite) TRY(check_writable());
    u32 everyone = wanted * (S_IXUSR | S_IXGRP | S_IXOTH);
    u32 denied = ~mode() & everyone;
    if (!denied || (!(denied & S_IRWXU) && who.user.fs == user())) return {};
    return permit_by_class(who, wanted);
  }
  // EROFS if it is stored on a read-only file system.
  Result<> check_writable() const;
  bool owned_by(const Credentials& who) const {
    return who.privileged_for_files() || who.user.fs == user();
  }

  // These check nothing.
  void set_permissions(u32 permissions);
  void set_owner(u32 user, u32 group);
  void drop_set_id_bits(const Credentials& who);

  void add_links(i64 delta) {
    counters.add(InodeCounters::kLinks, delta);
    note_change();
  }
  void note_change() { counters.stamp(InodeCounters::kLinks, InodeCounters::kChanged); }
  void note_write() { counters.stamp(InodeCounters::kContents, InodeCounters::kChanged); }
  void note_read() { counters.stamp(InodeCounters::kContents, InodeCounters::kAccessed); }

  // Reads only the lines that `fields`, a union of STATX_ bits, needs. Any other field is zero,
  // unless it says what the inode is, whose it is, or how large.
  void describe(Status& status, u32 fields);

  // The caller has checked permissions, and afterwards tells the file its location. It may sleep,
  // if it first takes a reference to the inode.
  virtual Result<Ref<File>> open(int flags) = 0;
  virtual Result<> truncate(u64 /*size*/) { return Error(EINVAL); }
  // Null unless the inode is one.
  class RegularFile* as_regular();
  bool is_stand_in() const { return class_ == Class::kStandIn; }

  Result<Page*> page_for_fault(u64, bool) override { return Error(EFAULT); }
  Page* resident_page(u64) override { return nullptr; }
  Label label() const final { return {file_system_->device, number_}; }

  // File locks and extended attributes, which few inodes have.
  struct InodeExtras* extras() const { return extras_.load(acquire); }
  Result<InodeExtras*> make_extras();

 protected:
  // The classes that common paths tell apart without a virtual call.
  enum class Class : u8 { kOther, kRegular, kStoredDirectory, kStandIn };
  explicit Inode(const InodeAttributes& attributes, Class own_class = Class::kOther);
  ~Inode() override;

  // What stat says of anything but a regular file.
  struct Contents {
    u64 size = 0;
    u32 represented_device = 0;
  };
  virtual Contents describe_contents() const { return {}; }

  // Whether the caller has rights that the mode denies.
  virtual bool exempts_caller() const { return false; }

  const Class class_;

 private:
  Result<> permit_by_class(const Credentials& who, u32 wanted) const;

  std::atomic<u32> mode_, user_, group_;
  const u64 number_;
  FileSystem* const file_system_;
  std::atomic<InodeExtras*> extras_ = nullptr;

 public:
  InodeCounters counters;
};
