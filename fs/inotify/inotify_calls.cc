// inotify: a descriptor from which a program reads what happens to the files that it watches.
#include <asm/ioctls.h>

#include "fs/calls/user_path.hh"
#include "fs/inotify/limits.hh"
#include "fs/inotify/watches.hh"
#include "fs/vfs/anonymous_inode.hh"
#include "kernel/syscall/syscall.hh"

namespace {

class InotifyFile final : public File, public SlabAllocated<InotifyFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead, .sends_io_signals = true};

  InotifyFile(Ref<Watcher> watcher, int flags)
      : File(O_RDONLY | (flags & O_NONBLOCK), LastClose::kObserved), watcher_(std::move(watcher)) {
    watcher_->account().add(UserAccount::kWatchers, 1);
  }

  Watcher& watcher() const { return *watcher_; }

  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:inotify"}; }
  void print_details(TextSink& text) override { Ref(*watcher_)->print(text); }
  Result<u64> seek(i64, int) override { return 0; }

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) override {
    constexpr size_t kLongestRead = 1 << 20;  // which bounds the work between safe points
    to.limit(kLongestRead);
    EventQueue& queue = watcher_->queue;
    for (Blocking blocking(*this, to);;) {
      Result<> taken = queue.take(to);
      if (!taken || to.done()) return to.done_or(taken.error());
      TRY(blocking.until(queue.arrivals, [&] { return !queue.empty(); }));
    }
  }

  u32 poll(Poller* poller) override {
    if (poller) poller->watch(watcher_->queue.arrivals);
    return watcher_->queue.empty() ? 0 : kInputReady;
  }

  Result<long> ioctl(u32 request, u64 argument) override {
    if (request == FIONREAD) return answer<int>(argument, watcher_->queue.bytes());
    if (request != INOTIFY_IOC_SETNEXTWD) return Error(ENOTTY);
    if (argument < 1 || argument > INT32_MAX) return Error(EINVAL);
    watcher_->set_next_number(static_cast<int>(argument));
    return 0;
  }

 private:
  void closed() override {
    watcher_->account().add(UserAccount::kWatchers, -1);
    watcher_->remove_all();
  }

  const Ref<Watcher> watcher_;
};

Result<InotifyFile*> inotify_file(Task& task, int fd) {
  auto* file = TRY(task.fds().get(fd))->as<InotifyFile>();
  if (!file) return Error(EINVAL);
  return file;
}

}  // namespace

REPEATABLE_SYSCALL(inotify_init1, int flags) {
  if (flags & ~(IN_CLOEXEC | IN_NONBLOCK)) return Error(EINVAL);
  const Credentials& who = task.credentials();
  Ref<UserAccount> account =
      who.user.effective == who.user.real ? who.account : TRY(UserAccount::of(who.user.effective));
  Ref<File> file = TRY(make_ref<InotifyFile>(TRY(make_ref<Watcher>(account)), flags));
  if (account->exceeds(UserAccount::kWatchers, most_inotify_instances.get())) return Error(EMFILE);
  return task.fds().add(std::move(file), flags);
}
REPEATABLE_SYSCALL(inotify_init) { return sys_inotify_init1(task, 0); }

[[gnu::flatten]] REPEATABLE_SYSCALL(inotify_add_watch, int fd, UserString path, u32 request) {
  constexpr u32 kKnown = IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR |
                         IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR |
                         IN_ONESHOT;
  if (request == 0 || request & ~kKnown) return Error(EINVAL);
  InotifyFile& file = *TRY(inotify_file(task, fd));
  if (request & IN_MASK_ADD && request & IN_MASK_CREATE) return Error(EINVAL);
  Path found =
      TRY(path_at(task, AT_FDCWD, path, request & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0));
  Inode* inode = found.inode.get();
  if (request & IN_ONLYDIR && !inode->is_directory()) return Error(ENOTDIR);
  TRY(inode->permit(task.credentials(), kMayRead));
  if (ProxyInode* proxy = inode->as_proxy()) inode = TRY(proxy->file().make_inode());
  Ref<File> held = TRY(file.hold());  // or its last close could miss the new watch
  return file.watcher().add(*Ref(*inode), request);
}

[[gnu::flatten]] SYSCALL(inotify_rm_watch, int fd, int number) {
  return zero_or_error(TRY(inotify_file(task, fd))->watcher().remove(number));
}
