#include "fs/vfs/file.hh"

#include "fs/vfs/changes.hh"
#include "fs/vfs/notices.hh"
#include "vm/space/page_state.hh"

namespace {

constexpr int kKeptFlags = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | FASYNC | O_DIRECT |
                           O_LARGEFILE | O_NOFOLLOW | O_NOATIME | O_PATH | O_TMPFILE;

constexpr std::array<u8, 4> kAccessOfMode = {kMayRead, kMayWrite, kMayRead | kMayWrite, 0};

}  // namespace

FileOperations::FileOperations(int flags)
    : flags_(flags & kKeptFlags), access_(flags & O_PATH ? 0 : kAccessOfMode[flags & O_ACCMODE]) {}

void FileOperations::change_flags(int mask, int values) {
  static_assert(sizeof(FileOperations) == kCacheLine);
  int old = flags();
  while ((old ^ values) & mask &&
         !flags_.compare_exchange_weak(old, (old & ~mask) | (values & mask))) {
  }
}

void File::set_path(PathRef path) {
  ASSERT(!inode_);
  Path kept = path.leak();
  inode_ = kept.inode.get(), mount_ = kept.mount.get(), dentry_ = kept.dentry.get();
  if (writes_to_mount()) mount_->add_writers(1);
}

void File::note_access() const {
  if (!(flags() & O_NOATIME)) changes::note_access(*inode_, *mount_);
}

[[gnu::noinline]] void File::announce_slowly(u32 events) const {
  notices::announce(*dentry_, events, true);
}

[[gnu::noinline]] Result<size_t> File::announce_transfer(u32 events, Result<size_t> moved) const {
  if (*moved > 0) notices::announce(*dentry_, events, true);
  return moved;
}

[[gnu::noinline]] Result<> File::finish_opening_slowly(int flags) {
  auto admit = [&]() -> Result<> {
    bool only_appends = flags & O_APPEND && !(flags & O_TRUNC);
    if (access_for(flags) & kMayWrite)
      TRY(inode_->refuse_if(only_appends ? u8{Inode::kImmutable} : Inode::kRestricted));
    return inode_->has_mark(Inode::kLeased) ? lease_break_hooks.try_call(*inode_, flags)
                                            : Result<>();
  };
  if (Result<> admitted = admit(); !admitted) {
    change_flags(O_PATH, O_PATH);  // it has not been opened after all, so it will not be closed
    return admitted;
  }
  announce_opening();
  return {};
}

[[gnu::noinline]] void File::announce_opening_slowly() {
  if (!notices::has_audience(*dentry_)) return;
  last_close_.store(LastClose::kObserved, relaxed);
  announce_slowly(IN_OPEN);
}

Result<Ref<PageSource>> File::prepare_mapping(Mapping& mapping) {
  if (mapping.shared && writable() && inode_ && inode_->has_mark(Inode::kAppendOnly))
    return Error(EACCES);
  if (mapping.shared && !writable()) mapping.max_protection &= ~PROT_WRITE;
  if (!readable() || mapping.protection & ~mapping.max_protection) return Error(EACCES);
  if (inode_ && mount_->flags() & MS_NOEXEC) {
    if (mapping.protection & PROT_EXEC) return Error(EPERM);
    mapping.max_protection &= ~PROT_EXEC;
  }
  Ref<PageSource> source = TRY(pages_to_map(mapping));
  mapping.source = source.get();
  if (source && source.get() == inode_) mapping.path = to_mapped(*path());
  return source;
}

void File::describe(Status& status, u32 fields) {
  if (inode_) [[likely]]
    return inode_->describe(status, fields);
  describe_without_inode(status, fields);
}

Ref<File> File::inherit() { return scalable() ? Ref<File>(*this) : copy_while_eager(0); }

// One copy often only moves a file to another number, and a later lock would have to undo this.
Result<Ref<File>> File::duplicate() {
  Ref<File> copy = scalable() ? Ref<File>(*this) : copy_while_eager(1);
  if (!copy) return Error(EBADF);
  return copy;
}

[[gnu::noinline]] Ref<File> File::copy_while_eager(u8 copies_before_scalable) {
  if (!try_ref()) return nullptr;
  u8 copies = copies_.load(relaxed);
  if (copies < kManyCopies) copies_.store(copies + 1, relaxed);
  if (copies >= copies_before_scalable && last_close_.load(relaxed) == LastClose::kUnobserved) {
    Holding locked(lock_);
    if (last_close_.load(relaxed) == LastClose::kUnobserved) make_scalable();
  }
  return Ref<File>::adopt(this);
}

void File::expose_last_close() {
  if (last_close_.load(relaxed) == LastClose::kObserved) return;
  {
    Holding locked(lock_);
    last_close_.store(LastClose::kObserved, relaxed);
    if (!begin_eager()) return;
  }
  await_grace_period();
  finish_eager();
}

bool File::add_watcher(CloseWatcher& watcher) {
  Holding locked(lock_);
  if (expired()) return false;
  watchers_.push_back(&watcher);
  return watcher.watching_ = true;
}

bool File::remove_watcher(CloseWatcher& watcher) {
  Holding locked(lock_);
  if (!std::exchange(watcher.watching_, false)) return false;
  watchers_.remove(&watcher);
  return true;
}

[[gnu::noinline]] void File::tell_watchers() {
  auto take_watcher = [this] {
    Holding locked(lock_);
    CloseWatcher* watcher = watchers_.pop_front();
    if (watcher) watcher->watching_ = false;
    return watcher;
  };
  while (CloseWatcher* watcher = take_watcher()) watcher->file_closed(*this);
}

[[gnu::flatten]] void File::expire() {
  // Whoever takes the lock after this finds that the file has expired, and adds no watcher.
  bool is_locked = lock_.held();
  std::atomic_thread_fence(acquire);  // pairs with unlock()
  if (is_locked || !watchers_.empty()) tell_watchers();
  closed();
  if (!inode_) {
    if (anonymous_inodes_exist_.load(relaxed)) leave_anonymous_inode();
    return;
  }
  if (InodeExtras* extras = inode_->extras(); extras && last_close_ == LastClose::kObserved) {
    extras->locks.release_all(this);
  }
  if (inode_->has_mark(Inode::kAnnounced) && !(flags() & O_PATH))
    notices::announce_close(*dentry_, writable());
  if (writes_to_mount()) mount_->add_writers(-1);
  // The path outlives every borrower of the file, because its parts are scalable.
  PathRef::adopt({mount_, dentry_, inode_});
}
