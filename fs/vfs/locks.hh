// The advisory locks on one file: byte ranges for fcntl, and the whole file for flock.
#pragma once

#include <linux/fcntl.h>

#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"

class Inode;

struct FileLock {
  // Locks of flock never meet those of fcntl. A record lock belongs to a process, and the other
  // kinds to an open file.
  enum class Kind : u8 { kRecord, kOpenFile, kFlock };
  static constexpr u64 kEndOfFile = u64{1} << 63;

  Kind kind = Kind::kRecord;
  int type = F_UNLCK;  // or F_RDLCK or F_WRLCK
  const void* owner = nullptr;
  int pid = -1;
  u64 start = 0, end = kEndOfFile;

  bool shares_space_with(const FileLock& other) const {
    return (kind == Kind::kFlock) == (other.kind == Kind::kFlock);
  }
  bool overlaps(const FileLock& other) const { return start < other.end && other.start < end; }
  bool blocks(const FileLock& other) const {
    return owner != other.owner && shares_space_with(other) && overlaps(other) &&
           (type == F_WRLCK || other.type == F_WRLCK);
  }
};

// A process that sleeps for a record lock, and the owner that it waits for.
struct LockWaiter {
  const void* owner = nullptr;
  const void* blocker = nullptr;
  ListLink<LockWaiter> in_table, among_all;
};

// Lock order: a table's lock, then that of the list of all waiters.
class LockTable : Pinned {
 public:
  ~LockTable();

  // The first lock that stands in the way.
  std::optional<FileLock> find_conflict(const FileLock& wanted);
  // The first lock in the range that its owner has.
  std::optional<FileLock> find_own(const FileLock& range);
  // Replaces whatever the owner had in the range. EAGAIN if a lock is in the way.
  Result<> try_set(const FileLock& wanted) { return try_set(wanted, nullptr); }
  // Waits instead, or fails with EDEADLK. The caller keeps the inode alive.
  Result<> set(const FileLock& wanted);
  void release_all(const void* owner);
  // Calls visit(const FileLock&) for each lock that is held, under the table's own lock.
  void for_each(auto visit) {
    auto state = state_.lock();
    for (const Held& held : state->locks) visit(held);
  }

 private:
  struct Held : FileLock, SlabAllocated<Held> {
    ListLink<Held> link;
  };
  using Locks = List<Held, &Held::link>;
  struct State {
    Locks locks;
    List<LockWaiter, &LockWaiter::in_table> waiters;

    Result<> block(LockWaiter& waiter, const void* blocker);
    void unblock(LockWaiter& waiter);
    void unblock_waiters_for(const void* owner);
  };

  // If there is a waiter, a failure also notes whom it waits for, or is EDEADLK.
  Result<> try_set(const FileLock& wanted, LockWaiter* waiter);
  static Held* first_in_way(Locks& locks, const FileLock& wanted);
  static Result<> replace(Locks& locks, FileLock wanted);

  Guarded<State> state_;
  WaitQueue released_;
};

// The owner of record locks notes the files on which it takes them, so that its exit can find them.
Result<> note_record_locks(const void* owner, Inode& inode);
// `only` is null for every file. It is cheap if the owner has no locks.
void release_record_locks(const void* owner, const Inode* only = nullptr);
