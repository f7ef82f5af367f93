// An advisory lock on a file, as a call asks for it and as a LockSet keeps it.
#pragma once

#include <linux/fcntl.h>

#include "kernel/mem/slab.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/rcu_tree.hh"
#include "kernel/sync/seqlock.hh"

class File;

struct FileLock {
  // As on Linux, a record lock belongs to a table of descriptors. The other kinds belong to an open
  // file.
  enum class Kind : u8 { kRecord, kOpenFile, kFlock };
  using Owner = u64;  // FdTable::id(), or owner_for() a file
  static constexpr Owner kNobody = 0;
  static constexpr u64 kEndOfFile = u64{1} << 63;

  static Owner owner_for(const File& file) { return reinterpret_cast<Owner>(&file); }

  bool covers(const FileLock& other) const { return start <= other.start && end >= other.end; }
  bool overlaps(const FileLock& other) const { return start < other.end && end > other.start; }
  bool excludes(const FileLock& other) const {
    return owner != other.owner && overlaps(other) && type != F_UNLCK && other.type != F_UNLCK &&
           (type == F_WRLCK || other.type == F_WRLCK);
  }
  // With the byte on either side, where a lock of the same owner would merge with this one.
  FileLock widened() const {
    return {kind, type, pid, owner, start - (start > 0), end + (end < kEndOfFile)};
  }

  Kind kind = Kind::kRecord;
  u8 type = F_UNLCK;  // or F_RDLCK or F_WRLCK
  int pid = -1;
  Owner owner = kNobody;
  u64 start = 0, end = kEndOfFile;
};

// A lock, or a *lease*: the right to take one lock at a time within its range, of its type or a
// weaker one, without asking the set. It changes only while it is out of the set's trees.
struct GrantedLock final : Retirable, FileLock, SlabAllocated<GrantedLock> {
  GrantedLock(const FileLock& lock, u64 ticket) : FileLock(lock), ticket(ticket) {}
  std::pair<u64, u64> place_key() const { return {start, ticket}; }
  std::pair<Owner, u64> owner_key() const { return {owner, end}; }

  // The lock that is held under a lease. If there is none, the last one with the type F_UNLCK.
  FileLock in_use() const {
    return use.read([](const FileLock& lock) { return lock; });
  }
  // Replaces what the owner has in the range, if the lease allows that.
  bool try_to_use(const FileLock& wanted);

  const u64 ticket;
  IntervalLink<GrantedLock> by_place;
  RcuTreeLink<GrantedLock> by_owner;
  bool is_lease = false;
  // Only this core takes new locks under it, so that a process's threads get a lease each.
  const unsigned core = this_core();

  // Its lock also covers changes to the range, the type and is_lease.
  alignas(kCacheLine) mutable SeqGuarded<FileLock> use;
};

[[gnu::always_inline]] inline bool GrantedLock::try_to_use(const FileLock& wanted) {
  enum class Effect : u8 { kRefused, kNone, kChange };
  auto effect_on = [&](const FileLock& held) {
    if (!is_lease || !covers(wanted)) return Effect::kRefused;
    bool is_idle = held.type == F_UNLCK;
    if (wanted.type == F_UNLCK && (is_idle || !held.overlaps(wanted))) return Effect::kNone;
    if (wanted.type == F_WRLCK && type != F_WRLCK) return Effect::kRefused;
    if (is_idle) return core == this_core() ? Effect::kChange : Effect::kRefused;
    if (held.type == wanted.type && held.covers(wanted)) return Effect::kNone;
    return wanted.covers(held) ? Effect::kChange : Effect::kRefused;
  };
  Effect effect = Effect::kRefused;
  use.change_if([&](const FileLock& held) { return (effect = effect_on(held)) == Effect::kChange; },
                [&](FileLock& held) {
                  if (wanted.type != F_UNLCK) held = wanted;
                  held.type = wanted.type;
                });
  return effect != Effect::kRefused;
}
