#include "fs/vfs/file.hh"

#include "fs/vfs/directory.hh"
#include "fs/vfs/inode_extras.hh"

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

void File::set_location(const Location& location) {
  ASSERT(!inode_);
  inode_ = location.inode;
  inode_->ref();
  parent_ = location.parent;
  if (parent_) parent_->ref();
  name_hash_ = location.name_hash;
}

[[gnu::noinline]] Result<Location> File::location() {
  if (inode_) return Location{inode_, parent_, name_hash_};
  return stand_in();
}

void File::describe(Status& status, u32 fields) {
  if (inode_) [[likely]]
    return inode_->describe(status, fields);
  describe_without_inode(status, fields);
}

Ref<File> File::inherit() {
  if (scalable()) return Ref<File>(*this);
  if (!try_ref()) return nullptr;
  if (!scalable() && last_close_.load(relaxed) == LastClose::kUnobserved) {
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

void File::add_watcher(CloseWatcher& watcher) {
  Holding locked(lock_);
  watchers_.push_back(&watcher);
  watcher.watching_ = true;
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
  // No watcher can be added now, so an empty list stays empty.
  if (!watchers_.empty()) tell_watchers();
  closed();
  if (!inode_) {
    if (late_inodes_exist_.load(relaxed)) leave_late_inode();
    return;
  }
  if (InodeExtras* extras = inode_->extras(); extras && last_close_ == LastClose::kObserved) {
    extras->locks.release_all(this);
  }
  // These outlive every borrower of the file, because they are scalable.
  inode_->unref();
  if (parent_) parent_->unref();
}
