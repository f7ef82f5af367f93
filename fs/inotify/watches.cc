#include "fs/inotify/watches.hh"

#include "fs/inotify/limits.hh"
#include "kernel/mem/page.hh"
#include "kernel/sched/steps.hh"

void size_watch_limit() {
  constexpr i64 kPagesEach = 32, kLeast = 8192, kMost = 1 << 20;
  auto pages = static_cast<i64>(memory_usage().total_pages);
  static_cast<void>(most_watches.set(std::clamp(pages / kPagesEach, kLeast, kMost)));
}

Watch::Watch(Watcher& watcher, WatchList& list, u32 mask)
    : watcher(watcher), list(list), mask(mask) {}
Watch::~Watch() = default;

// An instance.

Watcher::Watcher(Ref<UserAccount> account)
    : Refcounted(Mode::kEager), queue(most_queued_events.get()), account_(std::move(account)) {}

Result<int> Watcher::add(Inode& inode, u32 request) {
  WatchList& list = *TRY(make_annex<WatchList>(inode));
  if (std::atomic<bool>& flag = inode.superblock().has_had_watches; !flag.load(relaxed))
    flag.store(true);
  int number = TRY(list.add(*this, request));
  if (inode.is_directory() && request & Audience::kChildEvents) list.cover_children();
  return number;
}

Result<> Watcher::enter(Watch& watch) {
  account_->add(UserAccount::kWatches, 1);
  if (account_->exceeds(UserAccount::kWatches, most_watches.get()))
    return account_->add(UserAccount::kWatches, -1), Error(ENOSPC);
  auto watches = watches_.lock();
  do {
    watch.number = watches->next_number;
    watches->next_number = watch.number % INT32_MAX + 1;
  } while (watches->find(watch.number));
  watches->tree.insert(&watch);
  return {};
}

void Watcher::forget(Watch& watch) {
  watches_.lock()->tree.remove(&watch);
  account_->add(UserAccount::kWatches, -1);
}

Result<> Watcher::remove(int number) {
  Borrowed<Watch> watch = watches_.lock()->find(number);
  return watch && watch->list.remove(*watch) ? Result<>() : Error(EINVAL);
}

void Watcher::remove_all() {
  run_in_steps([self = Ref(*this)] {
    constexpr unsigned kRemovalsInOneStep = 256;
    for (unsigned count = 0; count < kRemovalsInOneStep; count++) {
      Borrowed<Watch> watch = self->watches_.lock()->tree.front();
      if (!watch) return false;
      watch->list.remove(*watch);
    }
    return true;
  });
}

void Watcher::print(TextSink& text) {
  for (int number = INT32_MAX; number > 0; number--, yield_point()) {
    Inode::Label label;
    u32 mask = 0;
    {
      auto watches = watches_.lock();
      Watch* watch = watches->at_or_before(number);
      if (!watch) return;
      number = watch->number, mask = watch->mask, label = watch->list.inode().label();
    }
    constexpr unsigned kMinorBits = 20;
    text.print("inotify wd:%x ino:%lx sdev:%x mask:%x ignored_mask:0\n", number, label.number,
               major_of(label.device) << kMinorBits | minor_of(label.device), mask);
  }
}

// An inode's watches.

Result<int> WatchList::add(Watcher& watcher, u32 request) {
  u32 mask = request & (IN_ALL_EVENTS | IN_ONESHOT | IN_EXCL_UNLINK);
  Holding locked(lock_);
  for (Watch& watch : watches_) {
    if (watch.watcher.get() != &watcher) continue;
    if (request & IN_MASK_CREATE) return Error(EEXIST);
    watch.mask.store(request & IN_MASK_ADD ? watch.mask | mask : mask, relaxed);
    update_inode();
    return watch.number;
  }

  Watch* watch = TRY(or_no_memory(new Watch(watcher, *this, mask)));
  if (Result<> entered = watcher.enter(*watch); !entered)
    return delete watch, Error(entered.error());
  watches_.push_front(watch);
  update_inode();
  bool is_nameless = inode_.dentry.is_unlinked() && !inode_.counters.count(InodeCounters::kLinks);
  if (!kept_ && !is_nameless) kept_ = Ref(inode_);
  return watch->number;
}

void WatchList::update_inode() {
  u32 wanted = 0;
  for (Watch& watch : watches_) wanted |= watch.mask.load(relaxed) & IN_ALL_EVENTS;
  if (wanted != wanted_.load(relaxed)) wanted_.store(wanted);  // a fence, for mark_children()
  if (!(wanted & kChildEvents)) are_children_marked_ = false, lapses_++;
  if (!watches_.empty()) return inode_.add_marks(Inode::kWatched);
  inode_.remove_marks(Inode::kWatched);
  kept_ = nullptr;
}

void WatchList::cover_children() {
  u32 lapses_before = 0;
  {
    Holding locked(lock_);
    if (are_children_marked_) return;
    lapses_before = lapses_;
  }
  notices::mark_children(static_cast<Directory&>(inode_));
  Holding locked(lock_);
  if (lapses_ == lapses_before) are_children_marked_ = true;
}

void WatchList::end(Watch& watch) {
  watch.is_removed = true;
  watches_.remove(&watch);
  watch.watcher->forget(watch);
  watch.watcher->queue.post(watch.number, {IN_IGNORED});
  watch.retire();
}

bool WatchList::remove(Watch& watch) {
  Holding locked(lock_);
  if (watch.is_removed) return false;
  end(watch);
  update_inode();
  return true;
}

void WatchList::hear(const Notice& notice) {
  Holding locked(lock_);
  bool has_ended_any = false;
  for (Watch& watch : watches_) {
    u32 mask = watch.mask.load(relaxed);
    if (!(mask & notice.events) || (notice.is_of_unlinked && mask & IN_EXCL_UNLINK)) continue;
    watch.watcher->queue.post(watch.number, notice);
    if (mask & IN_ONESHOT) end(watch), has_ended_any = true;
  }
  if (has_ended_any) update_inode();
}

void WatchList::let_go() {
  Holding locked(lock_);
  kept_ = nullptr;
}

void WatchList::disperse(u32 reason) {
  Holding locked(lock_);
  if (watches_.empty()) return;
  for (Watch& watch : watches_) {
    if (reason & (watch.mask | IN_UNMOUNT)) watch.watcher->queue.post(watch.number, {reason});
    end(watch);
  }
  update_inode();
}
