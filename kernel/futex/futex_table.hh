// The tasks that wait on futexes, in a hash table with a cache line for each bucket.
//
// A waiter marks its bucket occupied and then reads the word; a waker has changed the word and
// then looks at the bucket. One of them sees the other, so a wake that finds nobody writes nothing.
// Calls on different words meet only if the words share one of the 16,384 buckets.
//
// Words are read and changed under the bucket's lock. A fault there never sleeps: if the page is
// not loaded, the call leaves the table as it was, waits, and is run again.
#pragma once

#include <linux/futex.h>

#include "kernel/arch/mmu/user.hh"
#include "kernel/task/clock_id.hh"

class Futex {
 public:
  using Key = AddressSpace::WordId;

  constexpr Futex() = default;
  // A futex that is not private is the same wherever its page is mapped.
  static Result<Futex> at(Task& task, u64 address, bool is_private);

  // Sleeps if the word holds `expected`, and otherwise fails with EAGAIN.
  Result<> wait(u32 expected, u32 bitset, Deadline deadline) const;
  // The same for several at once. It returns the index of one that was woken.
  struct Expectation;
  static Result<size_t> wait_for_any(std::span<const Expectation> wanted, Deadline deadline);
  // Returns how many it woke. Like Linux, it takes a count below one for one.
  int wake(int count, u32 bitset = FUTEX_BITSET_MATCH_ANY) const;
  // Wakes some waiters and moves more to `target`. EAGAIN if the word is not as `expected`.
  Result<int> requeue(const Futex& target, int wakes, int moves, std::optional<u32> expected) const;
  // Applies FUTEX_WAKE_OP's `operation` to the second word, and wakes waiters on both.
  Result<int> wake_and_operate(int wakes, const Futex& second, int second_wakes,
                               u32 operation) const;

  // A lock whose word holds its owner's thread ID, and which passes to waiters by rank and then in
  // order. Without a deadline, it fails with EAGAIN rather than wait. These are in pi_futex.cc.
  Result<> lock(std::optional<Deadline> deadline) const;
  Result<> unlock() const;
  // A condition variable for such a lock, in requeue_pi.cc. The first sleeps as wait() does, and
  // succeeds once it has `target`. The second has so many of those sleepers begin to lock it.
  Result<> wait_then_lock(u32 expected, const Futex& target, Deadline deadline) const;
  Result<int> requeue_to_lock(u32 expected, const Futex& target, u64 count) const;
  // The owner has died: marks the word so, and lets a waiter find that out.
  Result<> abandon(int tid) const;

 private:
  struct Waiter;
  class Bucket;
  class BucketPair;
  friend class Locker;
  size_t hash(unsigned bits) const {
    return hash_word(std::rotl(reinterpret_cast<u64>(key_.object), 20) + key_.offset, bits);
  }
  Bucket& bucket() const;
  Result<> compare(u32 expected) const {
    return TRY(word_.load()) == expected ? Result<>() : Error(EAGAIN);
  }
  Result<> enter(Waiter& waiter, u32 expected) const;
  Result<bool> operate(u32 operation) const;

  // Atomically replaces the word with change(word), and returns what it held.
  Result<u32> update(auto change) const {
    for (u32 old = TRY(word_.load());;) {
      u32 seen = TRY(word_.compare_exchange(old, change(old)));
      if (seen == old) return old;
      old = seen;
    }
  }

  Key key_;
  UserInOut<u32> word_;
};

struct Futex::Expectation {
  Futex futex;
  u32 value;
};
