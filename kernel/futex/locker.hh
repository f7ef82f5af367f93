// Futexes that know their owner.
//
// The word is the truth, since programs change it too. The waiters for one word stand in line, by
// rank, and the first of them watches for the end of the thread that the word names. So a thread
// that ends needs no list of its locks, and one for which nobody waits writes nothing. A thread's
// watchers are also all from whom it inherits a rank.
//
// Lock order: a bucket of sleepers to be requeued, a bucket of lockers, a queue of watchers.
#pragma once

#include "kernel/futex/futex_table.hh"

// A task inside FUTEX_LOCK_PI. Its bucket's lock guards all but the atomics.
class Locker final : WaitQueue::Listener {
 public:
  explicit Locker(const Futex& futex) : futex_(futex) {}
  Result<> lock(std::optional<Deadline> deadline);
  static Result<> unlock(const Futex& futex);
  static void announce_end(u32 tid) { watchers_of(tid).wake_all(tid); }

  // lock() in two parts. Another task, which knows the word as `alias`, does the first while this
  // one sleeps until it is needed. `waited` is how that sleep ended.
  Result<> begin_on_behalf(const Futex& alias);
  bool is_needed() const { return must_recheck_ || was_handed_lock_; }
  Result<> finish(Result<> waited, Deadline deadline);
  bool is_for(const Futex& futex) const { return futex_.key_ == futex.key_; }

  // Brings the task's rank up to date, and then those of the owners that it waits for, directly or
  // not. The caller holds no bucket of lockers.
  static void settle_ranks(Borrowed<Task> task, std::optional<unsigned> own_rank = {});

 private:
  static constexpr unsigned kTableBits = 10, kLongestChain = 1024;

  ListLink<Locker> line_link_;
  using Lockers = List<Locker, &Locker::line_link_>;
  struct Table {
    Lockers lockers;
    u64 arrivals = 0;

    // The first in line for the futex, or the next after `previous`.
    Locker* find(const Futex& futex, const Locker* previous = nullptr) const;
    Locker* find(const Task& task) const;
  };
  static Guarded<Table>& bucket(size_t index);
  // The events of a wake-up there are the ID of the thread that has let go.
  static WaitQueue& watchers_of(u32 tid);

  static Result<Borrowed<Task>> hand_over(const Futex& futex);
  static bool update_rank(Task& task, std::optional<unsigned> own_rank);

  bool notify(u32 tid) override;
  void ask_to_recheck();
  void watch(u32 owner);
  void pass_watch_to(Locker& next);
  void join(Table& table);
  void stand_by_rank(Table& table);
  void leave(Table& table);
  Result<bool> take_or_contend(Table& table, const Futex& alias);
  Result<bool> attempt(const Futex& alias, bool may_wait);
  void lend_rank();
  std::optional<u64> trace_cycle() const;

  const Futex& futex_;
  Task& task_ = current_task();
  u64 arrival_ = 0;              // zero unless it is in line
  u32 owner_ = 0, lent_to_ = 0;  // as it last saw the word, and as it last lent
  std::atomic<u32> watched_ = 0;
  std::atomic<u8> rank_ = 0;                   // by which it stands in line
  std::atomic<bool> was_handed_lock_ = false;  // after this, it may be gone at any moment
  std::atomic<bool> watched_has_let_go_ = false, must_recheck_ = false;
};
