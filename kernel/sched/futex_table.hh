// The tasks that wait on futexes, in a hash table with a cache line for each bucket.
//
// A waiter marks its bucket occupied and then reads the word; a waker has changed the word and
// then looks at the bucket. One of them sees the other, so a wake that finds nobody writes nothing.
// Calls on different words meet only if the words share one of the 16,384 buckets.
//
// Words are read and changed under the bucket's lock. That may fault, but a fault never sleeps.
#pragma once

#include <linux/futex.h>

#include "kernel/arch/user.hh"
#include "kernel/time/clock_id.hh"

class Futex {
 public:
  using Key = AddressSpace::Location;

  constexpr Futex() = default;
  // A futex that is not private is the same wherever its page is mapped.
  static Result<Futex> at(Task& task, u64 address, bool is_private);

  // Sleeps if the word holds `expected`, and otherwise fails with EAGAIN.
  Result<> wait(u32 expected, u32 bitset, Deadline deadline) const;
  // Returns how many it woke. Like Linux, it takes a count below one for one.
  int wake(int count, u32 bitset = FUTEX_BITSET_MATCH_ANY) const;
  // Wakes some waiters and moves more to `target`. EAGAIN if the word is not as `expected`.
  Result<int> requeue(const Futex& target, int wakes, int moves, std::optional<u32> expected) const;
  // Applies FUTEX_WAKE_OP's `operation` to the second word, and wakes waiters on both.
  Result<int> wake_and_operate(int wakes, const Futex& second, int second_wakes,
                               u32 operation) const;

  // A lock whose word holds its owner's thread ID, and which passes to waiters in order. Without a
  // deadline, it fails with EAGAIN rather than wait.
  Result<> lock(int tid, std::optional<Deadline> deadline) const;
  Result<> unlock(int tid) const;
  // The owner has died: marks the word so, and lets a waiter find that out.
  Result<> abandon(int tid) const;

 private:
  struct Waiter;
  class Bucket;
  class BucketPair;
  Bucket& bucket() const;
  Result<bool> take_or_contend(Bucket& home, u32 tid) const;

  Key key_;
  UserInOut<u32> word_;
};
