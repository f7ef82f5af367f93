// File handles: names for files that survive renaming, and that a privileged program can open.
//
// A memory file system never reuses an inode's number, so a handle is just that. No table has every
// inode: one enters a table here when its handle is first asked for, and leaves when it is deleted.
#include "fs/calls/user_path.hh"
#include "fs/names/open.hh"
#include "fs/vfs/inode_extras.hh"
#include "kernel/lib/tree.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

// Linux does not export these, and the flags are newer than the headers.
struct HandleHeader {
  u32 size;
  int type;
};
constexpr u32 kLargestHandle = 128;
constexpr int kNumberHandle = 1, kInvalidHandle = 255;
constexpr int kUniqueMountId = 1, kOnlyToCompare = 0x200;  // AT_HANDLE_MNT_ID_UNIQUE, AT_HANDLE_FID

class HandledInode final : public Annex, public SlabAllocated<HandledInode> {
 public:
  static constexpr auto kSlot = InodeExtras::kHandle;
  explicit HandledInode(Inode& inode) : inode_(inode), number_(inode.number()) {}

  void enter() {
    if (is_entered_.load(acquire)) return;
    auto members = bucket_of(number_).lock();
    if (!is_entered_) members->insert(this);
    is_entered_.store(true, release);
  }

  static Ref<Inode> find(u64 number) {
    auto members = bucket_of(number).lock();
    auto* found = members->last_that([&](HandledInode& each) { return each.number_ <= number; });
    return found && found->number_ == number ? Ref<Inode>::upgrade(&found->inode_) : nullptr;
  }

 private:
  static bool precedes(const HandledInode& one, const HandledInode& other) {
    return one.number_ < other.number_;
  }
  void inode_ended() override {
    if (is_entered_) bucket_of(number_).lock()->remove(this);
  }

  Inode& inode_;
  const u64 number_;
  std::atomic<bool> is_entered_ = false;
  TreeLink<HandledInode> link_;

  using Members = Guarded<Tree<HandledInode, &HandledInode::link_, precedes>>;
  static Members& bucket_of(u64 number) {
    constexpr unsigned kBits = 10;
    struct alignas(kCacheLine) Bucket {
      Members members;
    };
    static constinit std::array<Bucket, 1 << kBits> buckets;
    return buckets[hash_word(number, kBits)].members;
  }
};

// The others have a store, where a handle would have to outlast the inode in memory.
bool has_handles(const Superblock& superblock) {
  return superblock.traits.has_xattrs && !superblock.traits.observes_changes;
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(name_to_handle_at, int directory, UserString path,
                                    UserInOut<HandleHeader> handle, u64 mount_id, int flags) {
  if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH | kOnlyToCompare | kUniqueMountId))
    return Error(EINVAL);
  if (flags & kUniqueMountId)
    return UNIMPLEMENTED(EINVAL, "name_to_handle_at", "mount IDs that are never reused");
  int lookup = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
  Path found = TRY(path_at(task, directory, path, lookup));
  bool can_be_opened = has_handles(found.inode->superblock());
  if (!can_be_opened && !(flags & kOnlyToCompare))
    return UNIMPLEMENTED(EOPNOTSUPP, "name_to_handle_at", "handles outside memory file systems");
  u32 room = TRY(handle.load()).size;
  if (room > kLargestHandle) return Error(EINVAL);

  u64 number = found.inode->number();
  bool fits = room >= sizeof number;
  if (fits && can_be_opened) TRY(make_annex<HandledInode>(*found.inode))->enter();
  TRY(UserOut<int>(mount_id).store(static_cast<int>(found.mount->id())));
  TRY(handle.store({sizeof number, fits ? kNumberHandle : kInvalidHandle}));
  if (!fits) return Error(EOVERFLOW);
  return zero_or_error(UserOut<u64>((handle + 1).address()).store(number));
}

[[gnu::flatten]] REPEATABLE_SYSCALL(open_by_handle_at, int fd, UserIn<HandleHeader> handle,
                                    int flags) {
  Path through = fd == AT_FDCWD ? Path(task.fs().working_directory()) : TRY(path_of(task, fd));
  if (!task.credentials().can(CAP_DAC_READ_SEARCH)) return Error(EPERM);
  auto [size, type] = TRY(handle.load());
  if (size == 0 || size > kLargestHandle) return Error(EINVAL);
  if (size != sizeof(u64) || type != kNumberHandle) return Error(ESTALE);
  Ref<Inode> inode = HandledInode::find(TRY(UserIn<u64>((handle + 1).address()).load()));
  if (!inode || &inode->superblock() != &through.mount->superblock()) return Error(ESTALE);
  if (inode->dentry.is_unlinked() && inode->counters.count(InodeCounters::kLinks) == 0)
    return Error(ESTALE);
  if (flags & __O_TMPFILE || !are_valid_open_flags(flags)) return Error(EINVAL);
  return open_found(task.fds(), {task.fs(), task.credentials()}, Path::of(*through.mount, *inode),
                    flags);
}
