// The advisory locks on one file: byte ranges for fcntl, and the whole file for flock.
//
// Locks and waiters are in search trees. A call that fails, only asks, or changes nothing writes
// nothing. Waiters that want the same lock form a queue, of which a change wakes at most one, and
// only if it can proceed. That one wakes the next as it leaves.
//
// A new lock comes with a lease, which stays in the trees when the lock is released. Its owner then
// locks and unlocks by writing the lease's own line, until a call that the lease is in the way of
// recalls it. Leases exclude each other as locks do. None is in a waiter's way, so a release under
// one has nobody to wake, and none touches anything else of its owner's, so there is nothing to
// merge.
//
// Lock order: the sleepers of deadlock.hh, a LockSet, a lease.
#pragma once

#include "fs/vfs/file_lock.hh"
#include "kernel/sched/wait_queue.hh"

class Inode;

class alignas(kCacheLine) LockSet : Pinned {
 public:
  ~LockSet();

  // The first lock that stands in the way.
  std::optional<FileLock> find_conflict(const FileLock& wanted);
  // The first lock in the range that its owner has.
  std::optional<FileLock> find_own(const FileLock& range);
  // Does what try_set() would, if a lease allows it.
  [[gnu::always_inline]] bool try_under_lease(const FileLock& wanted) {
    // The search may go wrong while the trees change, but the lease has the last word.
    Held* own = state_.unchecked().first_own(wanted.owner, wanted.start, wanted.end);
    return own && own->try_to_use(wanted);
  }
  // Whether try_set() might change anything. EAGAIN if a lock is in the way.
  Result<bool> may_change(const FileLock& wanted);
  // Replaces whatever the owner had in the range. EAGAIN if a lock is in the way.
  Result<> try_set(const FileLock& wanted);
  // Waits instead, or fails with EDEADLK. The caller keeps the inode alive.
  Result<> set(const FileLock& wanted);
  void release_all(FileLock::Owner owner);

  // Calls visit(const FileLock&) for each lock of these owners, with safe points. The caller keeps
  // the inode alive.
  void for_each(auto visit, FileLock::Owner first = 0, FileLock::Owner last = UINT64_MAX) {
    for (FileLock place = {.owner = first, .end = 0};; yield_point()) {
      std::optional<FileLock> lock = next_after(place);
      if (!lock || lock->owner > last) return;
      if (lock->type != F_UNLCK) visit(*lock);
    }
  }

 private:
  using Held = GrantedLock;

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

    // Of the locks that are not under a lease, and for which accept(const FileLock&) is true.
    const Held* first_in_way(const FileLock& wanted, auto accept) const {
      auto counts = [&](const Held& held) { return held.owner != wanted.owner && accept(held); };
      const Held* writer = writers.first_overlapping(wanted.start, wanted.end, counts);
      if (wanted.type != F_WRLCK) return writer;
      const Held* reader = readers.first_overlapping(wanted.start, wanted.end, counts);
      return !writer || (reader && reader->start < writer->start) ? reader : writer;
    }
    const Held* first_in_way(const FileLock& wanted) const;
    // The first lock in the way. It is not sure of there being none after passing several leases,
    // among which a lock may have moved.
    struct Obstacle {
      std::optional<FileLock> lock;
      bool is_sure = true;
    };
    Obstacle find_obstacle(const FileLock& wanted) const;
    // An owner's locks and leases are disjoint, so their ends are in the order of their starts.
    Held* first_own(FileLock::Owner owner, u64 start, u64 end) const {
      Held* held = owners.lower_bound(std::pair(owner, start + 1));
      return held && held->owner == owner && held->start < end ? held : nullptr;
    }

    Result<> replace(FileLock wanted);
    Places& tree_for(const Held& held) {
      return held.is_lease ? leases : held.type == F_WRLCK ? writers : readers;
    }
    void add(Held* held);
    void remove(Held* held);

    // These are in leases.cc.
    void offer_lease(Held& held, bool may_widen) const;
    // Afterwards no lease excludes the lock, or touches its range and has its owner.
    void recall_leases(const FileLock& wanted);
    void recall(Held* lease, const FileLock& range);

    Waiter* next_to_proceed(Waiter& first) const;
    void wake_waiters(u64 start, u64 end) const;

    Places readers, writers, leases;
    RcuTree<Held, &Held::by_owner, &Held::owner_key> owners;
    RcuTree<Waiter, &Waiter::by_place, &Waiter::place_key> waiters;
    RcuTree<Waiter, &Waiter::by_owner, &Waiter::owner_key> waiting_owners;
    unsigned lease_count = 0;
    u64 tickets = 0;  // they give the order of arrival
  };

  static std::optional<FileLock> copy_of(const Held* held) {
    return held ? std::optional<FileLock>(*held) : std::nullopt;
  }
  // Moves `place` on to the next lock or lease.
  std::optional<FileLock> next_after(FileLock& place);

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
