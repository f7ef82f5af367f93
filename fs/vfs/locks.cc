#include "fs/vfs/locks.hh"

#include "fs/vfs/inode.hh"
#include "fs/vfs/inode_extras.hh"

namespace {

// Who waits for whom, among processes that sleep for record locks.
using Waiters = List<LockWaiter, &LockWaiter::among_all>;
alignas(kCacheLine) Guarded<Waiters> all_waiters;

// Like Linux, this gives up on a long chain, which threads can turn into a loop.
bool leads_back(const Waiters& all, const void* start, const void* blocker) {
  constexpr int kLongestChain = 12;
  for (int length = 0; blocker && length < kLongestChain; length++) {
    if (blocker == start) return true;
    const void* next = nullptr;
    for (const LockWaiter& waiter : all) {
      if (waiter.owner == blocker) next = waiter.blocker;
    }
    blocker = next;
  }
  return false;
}

struct LockedFile : SlabAllocated<LockedFile> {
  const void* owner;
  Ref<Inode> inode;
  ListLink<LockedFile> link;
};
struct alignas(kCacheLine) LockedFiles {
  std::atomic<unsigned> count;  // so that an exit can look without writing
  Guarded<List<LockedFile, &LockedFile::link>> list;
};
constexpr unsigned kOwnerHashBits = 9;
std::array<LockedFiles, 1 << kOwnerHashBits> locked_files;

LockedFiles& files_locked_by(const void* owner) {
  return locked_files[hash_word(reinterpret_cast<u64>(owner), kOwnerHashBits)];
}

}  // namespace

Result<> note_record_locks(const void* owner, Inode& inode) {
  LockedFiles& files = files_locked_by(owner);
  auto list = files.list.lock();
  for (LockedFile& file : *list) {
    if (file.owner == owner && file.inode.get() == &inode) return {};
  }
  auto* file = new LockedFile{{}, owner, Ref<Inode>(inode), {}};
  if (!file) return Error(ENOLCK);
  list->push_front(file);
  files.count++;
  return {};
}

[[gnu::noinline]] void release_record_locks(const void* owner, const Inode* only) {
  LockedFiles& files = files_locked_by(owner);
  if (files.count.load(relaxed) == 0) return;
  auto list = files.list.lock();
  for (LockedFile& file : *list) {
    if (file.owner != owner || (only && file.inode.get() != only)) continue;
    file.inode->extras()->locks.release_all(owner);
    list->remove(&file);
    files.count--;
    delete &file;
  }
}

LockTable::~LockTable() {
  auto state = state_.lock();
  while (Held* held = state->locks.pop_front()) delete held;
}

LockTable::Held* LockTable::first_in_way(Locks& locks, const FileLock& wanted) {
  Held* first = nullptr;
  for (Held& held : locks) {
    if (held.blocks(wanted) && (!first || held.start < first->start)) first = &held;
  }
  return first;
}

std::optional<FileLock> LockTable::find_own(const FileLock& range) {
  std::optional<FileLock> first;
  auto state = state_.lock();
  for (const FileLock& held : state->locks) {
    bool is_own = held.owner == range.owner && held.shares_space_with(range);
    if (is_own && held.overlaps(range) && (!first || held.start < first->start)) first = held;
  }
  return first;
}

std::optional<FileLock> LockTable::find_conflict(const FileLock& wanted) {
  if (auto state = state_.lock(); Held* held = first_in_way(state->locks, wanted)) return *held;
  return std::nullopt;
}

// The owner's locks are disjoint, so at most one of them is cut in two.
Result<> LockTable::replace(Locks& locks, FileLock wanted) {
  Held* added = nullptr;
  if (wanted.type != F_UNLCK && !(added = new Held)) return Error(ENOLCK);
  for (Held& held : locks) {
    if (held.owner != wanted.owner || !held.shares_space_with(wanted)) continue;
    if (held.type == wanted.type && held.start <= wanted.end && wanted.start <= held.end) {
      wanted.start = std::min(wanted.start, held.start);
      wanted.end = std::max(wanted.end, held.end);
    }
    if (!held.overlaps(wanted)) continue;

    if (held.start < wanted.start && wanted.end < held.end) {
      Held* tail = new Held(held);
      if (!tail) return delete added, Error(ENOLCK);
      tail->start = wanted.end;
      locks.push_front(tail);
    }
    if (held.start < wanted.start) {
      held.end = wanted.start;
    } else if (wanted.end < held.end) {
      held.start = wanted.end;
    } else {
      locks.remove(&held);
      delete &held;
    }
  }
  if (added) {
    static_cast<FileLock&>(*added) = wanted;
    locks.push_front(added);
  }
  return {};
}

// A waiter is on the lists only while its blocker really holds what it wants: one that has been
// woken, and has not run yet, is no part of a deadlock.
Result<> LockTable::State::block(LockWaiter& waiter, const void* blocker) {
  auto all = all_waiters.lock();
  if (leads_back(*all, waiter.owner, blocker)) return Error(EDEADLK);
  waiter.blocker = blocker;
  all->push_back(&waiter);
  waiters.push_back(&waiter);
  return {};
}

void LockTable::State::unblock(LockWaiter& waiter) {
  if (!waiter.blocker) return;
  waiters.remove(&waiter);
  auto all = all_waiters.lock();
  all->remove(&waiter);
  waiter.blocker = nullptr;
}

void LockTable::State::unblock_waiters_for(const void* owner) {
  for (LockWaiter& waiter : waiters) {
    if (waiter.blocker == owner) unblock(waiter);
  }
}

Result<> LockTable::try_set(const FileLock& wanted, LockWaiter* waiter) {
  bool may_release = wanted.type != F_WRLCK;
  {
    auto state = state_.lock();
    if (waiter) state->unblock(*waiter);
    if (Held* held = wanted.type == F_UNLCK ? nullptr : first_in_way(state->locks, wanted)) {
      if (waiter) TRY(state->block(*waiter, held->owner));
      return Error(EAGAIN);
    }
    TRY(replace(state->locks, wanted));
    if (may_release) state->unblock_waiters_for(wanted.owner);
  }
  if (may_release) released_.wake_all();
  return {};
}

Result<> LockTable::set(const FileLock& wanted) {
  Result<> outcome = try_set(wanted);
  if (outcome.error() != EAGAIN) return outcome;

  LockWaiter self = {wanted.owner};
  LockWaiter* waiter = wanted.kind == FileLock::Kind::kRecord ? &self : nullptr;
  AtExit leave([&] { state_.lock()->unblock(self); });
  TRY(released_.wait([&] { return (outcome = try_set(wanted, waiter)).error() != EAGAIN; }));
  return outcome;
}

[[gnu::noinline]] void LockTable::release_all(const void* owner) {
  bool released = false;
  {
    auto state = state_.lock();
    for (Held& held : state->locks) {
      if (held.owner != owner) continue;
      state->locks.remove(&held);
      delete &held;
      released = true;
    }
    state->unblock_waiters_for(owner);
  }
  if (released) released_.wake_all();
}
