#include "fs/locks.hh"

#include "fs/inode_extras.hh"
#include "fs/program.hh"

namespace {

// A process that sleeps for a record lock, and the one that it waits for.
struct Waiter {
  const void* owner = nullptr;
  const void* blocker = nullptr;
  ListLink<Waiter> link;
};
using Waiters = List<Waiter, &Waiter::link>;
alignas(kCacheLine) Guarded<Waiters> waiters;

// Like Linux, this gives up on a long chain, which threads can turn into a loop.
bool leads_back(const Waiters& all, const Waiter& start) {
  constexpr int kLongestChain = 10;
  const void* blocker = start.blocker;
  for (int length = 0; blocker && length < kLongestChain; length++) {
    if (blocker == start.owner) return true;
    const void* next = nullptr;
    for (const Waiter& waiter : all) {
      if (waiter.owner == blocker) next = waiter.blocker;
    }
    blocker = next;
  }
  return false;
}

struct LockedFile : SlabAllocated<LockedFile> {
  const Process* process;
  Ref<Inode> inode;
  ListLink<LockedFile> link;
};
struct alignas(kCacheLine) LockedFiles {
  std::atomic<unsigned> count;  // so that an exit can look without writing
  Guarded<List<LockedFile, &LockedFile::link>> list;
};
constexpr unsigned kProcessHashBits = 9;
std::array<LockedFiles, 1 << kProcessHashBits> locked_files;

LockedFiles& files_locked_by(const Process& process) {
  return locked_files[hash_word(reinterpret_cast<u64>(&process), kProcessHashBits)];
}

// `only` is null for every file.
void release_locked_files(const Process& process, const Inode* only) {
  LockedFiles& files = files_locked_by(process);
  if (files.count.load(relaxed) == 0) return;
  auto list = files.list.lock();
  for (LockedFile& file : *list) {
    if (file.process != &process || (only && file.inode.get() != only)) continue;
    file.inode->extras()->locks.release_all(&process);
    list->remove(&file);
    files.count--;
    delete &file;
  }
}

}  // namespace

Result<> note_record_locks(const Process& process, Inode& inode) {
  LockedFiles& files = files_locked_by(process);
  auto list = files.list.lock();
  for (LockedFile& file : *list) {
    if (file.process == &process && file.inode.get() == &inode) return {};
  }
  auto* file = new LockedFile{{}, &process, Ref<Inode>(inode), {}};
  if (!file) return Error(ENOLCK);
  list->push_front(file);
  files.count++;
  return {};
}

[[gnu::noinline]] void release_record_locks(const Process& process, Inode& inode) {
  release_locked_files(process, &inode);
}
void release_record_locks(Process& process) { release_locked_files(process, nullptr); }

LockTable::~LockTable() {
  auto locks = locks_.lock();
  while (Held* held = locks->pop_front()) delete held;
}

LockTable::Held* LockTable::first_in_way(Locks& locks, const FileLock& wanted) {
  Held* first = nullptr;
  for (Held& held : locks) {
    if (held.blocks(wanted) && (!first || held.start < first->start)) first = &held;
  }
  return first;
}

std::optional<FileLock> LockTable::find_conflict(const FileLock& wanted) {
  auto locks = locks_.lock();
  if (Held* held = first_in_way(*locks, wanted)) return *held;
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

Result<> LockTable::try_set(const FileLock& wanted) {
  {
    auto locks = locks_.lock();
    if (wanted.type != F_UNLCK && first_in_way(*locks, wanted)) return Error(EAGAIN);
    TRY(replace(*locks, wanted));
  }
  if (wanted.type != F_WRLCK) released_.wake_all();
  return {};
}

Result<> LockTable::set(const FileLock& wanted) {
  Result<> outcome = try_set(wanted);
  if (outcome.error() != EAGAIN) return outcome;

  bool is_record = wanted.kind == FileLock::Kind::kRecord;
  Waiter self = {wanted.owner};
  if (is_record) waiters.lock()->push_back(&self);
  AtExit leave([&] {
    if (is_record) waiters.lock()->remove(&self);
  });
  TRY(released_.wait([&] {
    while ((outcome = try_set(wanted)).error() == EAGAIN) {
      std::optional<FileLock> blocker = find_conflict(wanted);
      if (!blocker) continue;
      if (!is_record) return false;
      auto all = waiters.lock();
      self.blocker = blocker->owner;
      if (!leads_back(*all, self)) return false;
      self.blocker = nullptr;
      outcome = Error(EDEADLK);
      break;
    }
    return true;
  }));
  return outcome;
}

[[gnu::noinline]] void LockTable::release_all(const void* owner) {
  bool released = false;
  {
    auto locks = locks_.lock();
    for (Held& held : *locks) {
      if (held.owner != owner) continue;
      locks->remove(&held);
      delete &held;
      released = true;
    }
  }
  if (released) released_.wake_all();
}
