// Takes the logs to the disk. Whoever wants a commit makes it, and one commit serves all who were
// waiting when it began. One of those wakes the rest, while the next commit is being made.
//
// It stores the contents of files first, then all the names in one transaction, and then frees the
// inodes that have gone. The first and the last may take several.
#pragma once

#include "fs/ext4/log.hh"
#include "kernel/sched/work.hh"
#include "kernel/time/timer.hh"

namespace ext4 {

class Committer final : Timer, Work {
 public:
  explicit Committer(FileSystem& file_system);

  // These two are for the mount table, under its mutex. In between, it commits once in each period.
  void start();
  void stop() { cancel(); }

  // Makes durable all that has been logged, and all data that has been written. If there is none,
  // it writes nothing. It may sleep.
  Result<> commit();
  // It does not sleep.
  void commit_soon();

  // Commits are numbered from one. What is in a log now is durable once this one has finished.
  u64 next_commit() const { return begun_.load() + 1; }
  bool has_finished(u64 commit) const { return finished_.load() >= commit; }
  // A file whose changes cost this much is committed before it makes more.
  u64 cost_limit() const { return volume_.capacity() / 4; }

  std::atomic<Nanoseconds> period = 5 * kSecond;

 private:
  static bool precedes(const Term& one, const Term& other);
  using Sum = Tree<Term, &Term::in_sum, precedes>;

  struct Waiter {
    enum class Role : u8 { kWaiting, kLeading, kServed };
    void give(Role next);

    Thread& thread = current_thread();
    std::atomic<Role> role = Role::kWaiting;
    Waiter* others = nullptr;  // that it is to wake
    ListLink<Waiter> link;
  };
  using Waiters = List<Waiter, &Waiter::link>;
  struct Queue {
    bool has_leader = false;
    unsigned length = 0;
    Waiters waiters;
  };

  Nanoseconds fire(Nanoseconds now) override;
  void run() override;

  bool is_idle() const { return log_.is_empty() && !volume_.has_unflushed_data; }
  bool await_turn();
  void lead();
  bool lead_once(bool may_stay);
  void commit_logs();
  u64 cost_of_terms(u64 count) const;
  Result<> store(Changes& changes, Sum& sum);
  void add_up(Changes& changes, Sum& sum);
  Result<> store_changed(Node& node);
  Result<> store_names(Sum& sum);
  void discard(Term& term);
  void discard(Node& node);

  FileSystem& file_system_;
  Volume& volume_;
  Log& log_;
  alignas(kCacheLine) std::atomic<u64> begun_ = 0, finished_ = 0;
  std::atomic<bool> is_queued_ = false;
  alignas(kCacheLine) Guarded<Queue> queue_;
};

}  // namespace ext4
