// The advisory locks on one file: byte ranges for fcntl, and the whole file for flock.
//
// Locks and waiters are in search trees. A call that fails, only asks, or changes nothing writes
// nothing. Waiters that want the same lock form a queue, of which a change wakes at most one, and
// only if it can proceed. That one wakes the next as it leaves.
//
// Lock order: the sleepers of deadlock.hh, then a LockSet.
#pragma once

#include <linux/fcntl.h>

#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/rcu_tree.hh"
#include "kernel/sync/seqlock.hh"

class File;
class Inode;

struct FileLock {
  // As on Linux, a record lock belongs to a table of descriptors. The other kinds belong to an open
  // file.
  enum class Kind : u8 { kRecord, kOpenFile, kFlock };
  using Owner = u64;  // FdTable::id(), or owner_for() a file
  static constexpr Owner kNobody = 0;
  static constexpr u64 kEndOfFile = u64{1} << 63;

  static Owner owner_for(const File& file) { return reinterpret_cast<Owner>(&file); }

  Kind kind = Kind::kRecord;
  u8 type = F_UNLCK;  // or F_RDLCK or F_WRLCK
  int pid = -1;
  Owner owner = kNobody;
  u64 start = 0, end = kEndOfFile;
};

class alignas(kCacheLine) LockSet : Pinned {
 public:
  ~LockSet();

  // The first lock that stands in the way.
  std::optional<FileLock> find_conflict(const FileLock& wanted);
  // The first lock in the range that its owner has.
  std::optional<FileLock> find_own(const FileLock& range);
  // Whether try_set() would change anything. EAGAIN if a lock is in the way.
  Result<bool> would_change(const FileLock& wanted);
  // Replaces whatever the owner had in the range. EAGAIN if a lock is in the way.
  Result<> try_set(const FileLock& wanted);
  // Waits instead, or fails with EDEADLK. The caller keeps the inode alive.
  Result<> set(const FileLock& wanted);
  void release_all(FileLock::Owner owner);

  // Calls visit(const FileLock&) for each lock of these owners, with safe points. The caller keeps
  // the inode alive.
  void for_each(auto visit, FileLock::Owner first = 0, FileLock::Owner last = UINT64_MAX) {
    for (auto lock = next_after(first, 0); lock && lock->owner <= last;
         lock = next_after(lock->owner, lock->end)) {
      visit(*lock);
      yield_point();
    }
  }

 private:
  // It never changes, so that it can be read without the set's lock.
  struct Held final : Retirable, FileLock, SlabAllocated<Held> {
    Held(const FileLock& lock, u64 ticket) : FileLock(lock), ticket(ticket) {}
    std::pair<u64, u64> place_key() const { return {start, ticket}; }
    std::pair<Owner, u64> owner_key() const { return {owner, end}; }

    const u64 ticket;
    IntervalLink<Held> by_place;
    RcuTreeLink<Held> by_owner;
  };

  struct Waiter : FileLock {
    Waiter(const FileLock& wanted, LockSet& locks) : FileLock(wanted), locks(locks) {}
    std::array<u64, 3> queue() const { return {start, end, type}; }
    std::array<u64, 4> place_key() const { return {start, end, type, ticket}; }
    std::array<u64, 5> owner_key() const { return {owner, start, end, type, ticket}; }
    std::pair<Owner, const Waiter*> sleeper_key() const { return {owner, this}; }

    LockSet& locks;
    Thread& thread = current_thread();
    u64 ticket = 0;
    std::atomic<bool> is_woken = false;
    bool is_sleeper = false;
    IntervalLink<Waiter> by_place;
    RcuTreeLink<Waiter> by_owner, among_sleepers;
  };
  friend class LockSleepers;

  struct State {
    using Places = RcuTree<Held, &Held::by_place, &Held::place_key>;

    // Of the locks for which accept(const FileLock&) is true.
    const Held* first_in_way(const FileLock& wanted, auto accept) const {
      auto counts = [&](const Held& held) { return held.owner != wanted.owner && accept(held); };
      const Held* writer = writers.first_overlapping(wanted.start, wanted.end, counts);
      if (wanted.type != F_WRLCK) return writer;
      const Held* reader = readers.first_overlapping(wanted.start, wanted.end, counts);
      return !writer || (reader && reader->start < writer->start) ? reader : writer;
    }
    const Held* first_in_way(const FileLock& wanted) const;
    Held* first_own(FileLock::Owner owner, u64 start, u64 end) const;
    Held* sole_lock_within(const FileLock& range) const;
    Result<> replace(FileLock wanted);
    void add(Held* held);
    void remove(Held* held);
    Waiter* next_to_proceed(Waiter& first) const;
    void wake_waiters(u64 start, u64 end) const;

    Places readers, writers;
    RcuTree<Held, &Held::by_owner, &Held::owner_key> owners;
    RcuTree<Waiter, &Waiter::by_place, &Waiter::place_key> waiters;
    RcuTree<Waiter, &Waiter::by_owner, &Waiter::owner_key> waiting_owners;
    u64 tickets = 0;  // they give the order of arrival
  };

  static std::optional<FileLock> copy_of(const Held* held) {
    return held ? std::optional<FileLock>(*held) : std::nullopt;
  }
  std::optional<FileLock> next_after(FileLock::Owner owner, u64 end);

  SeqGuarded<State> state_;
};

// Locks of flock never meet those of fcntl.
struct LockTable {
  LockSet& set_for(const FileLock& lock) {
    return lock.kind == FileLock::Kind::kFlock ? flocks : ranges;
  }
  // For its last close.
  void release_all(const File* file);

  LockSet ranges, flocks;
};
