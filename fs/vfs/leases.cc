// Granting leases on ranges of a file, and taking them back. locks.hh has the invariants.
//
// An owner that moves from one range to another is leased all the free bytes around its lock, as
// Lustre widens its extent locks. Whoever wants some of them gets the nearer half of the distance.
// So owners that work in separate parts of a file soon have a lease each.
#include "fs/vfs/locks.hh"

namespace {

// Enough for every core, and few enough to recall in one step.
constexpr unsigned kMostLeases = kMaxCores;

// Narrows `room` to what a tree leaves free around a lock, less a byte on either side.
void leave_room_for(const auto& tree, const FileLock& lock, FileLock& room) {
  if (u64 end = tree.reach_before(lock.start)) room.start = std::max(room.start, end + 1);
  if (const FileLock* next = tree.first_overlapping(lock.end, FileLock::kEndOfFile))
    room.end = std::min(room.end, next->start - 1);
}

}  // namespace

// The lock has been granted, and is not yet in the trees.
void LockSet::State::offer_lease(Held& held, bool may_widen) const {
  FileLock around = held.widened();
  if (lease_count == kMostLeases || waiters.first_overlapping(held.start, held.end) ||
      first_own(held.owner, around.start, around.end)) {
    return;
  }
  *held.use.lock() = held;
  held.is_lease = true;
  if (!may_widen || held.type != F_WRLCK) return;
  FileLock room;
  for (const Places* tree : {&readers, &writers, &leases}) leave_room_for(*tree, held, room);
  leave_room_for(waiters, held, room);
  held.start = std::min(held.start, room.start), held.end = std::max(held.end, room.end);
}

// Cuts a lease back from a range. If its last lock was there too, the lease ends, and leaves that
// lock in its place if it is still held.
void LockSet::State::recall(Held* lease, const FileLock& range) {
  remove(lease);
  auto held = lease->use.lock();
  if (held->end <= range.start) {
    lease->end = std::min(lease->end, held->end + (range.start - held->end) / 2);
  } else if (held->start >= range.end) {
    lease->start = std::max(lease->start, held->start - (held->start - range.end) / 2);
  } else {
    lease->is_lease = false;
    if (held->type == F_UNLCK) return lease->retire();
    static_cast<FileLock&>(*lease) = *held;
  }
  add(lease);
}

void LockSet::State::recall_leases(const FileLock& wanted) {
  if (leases.empty()) return;
  FileLock around = wanted.widened();
  auto is_concerned = [&](const Held& lease) {
    return lease.owner == wanted.owner || lease.excludes(wanted);
  };
  while (Held* lease = leases.first_overlapping(around.start, around.end, is_concerned))
    recall(lease, lease->owner == wanted.owner ? around : wanted);
}
