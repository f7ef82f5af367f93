// Priority inheritance (Sha, Rajkumar and Lehoczky, 1990).
//
// A thread's rank is the highest of its own and those of its watchers, each of which is the first
// in some line. Nothing else is recorded: whoever may have changed that works it out again, under
// the lock of the watchers' queue, and follows the chain of owners for as long as ranks change.
#include "kernel/futex/futex.hh"
#include "kernel/futex/locker.hh"
#include "kernel/sched/real_time.hh"

// It is in line already.
[[gnu::noinline]] void Locker::stand_by_rank(Table& table) {
  Locker* old_first = table.find(futex_);
  table.lockers.remove(this);
  rank_ = task_.rank;
  line_up(table.lockers, this, [](const Locker& one) { return one.rank_.load(relaxed); });
  Locker* first = table.find(futex_);
  if (first == old_first) return;
  old_first->pass_watch_to(*first);
  old_first->watch(0);
  if (old_first->must_recheck_) first->ask_to_recheck();
}

// Or takes it back, if it has left the line.
[[gnu::noinline]] void Locker::lend_rank() {
  if (u32 former = std::exchange(lent_to_, owner_); former && former != owner_)
    settle_ranks(find_task(static_cast<int>(former)));
  settle_ranks(find_task(static_cast<int>(owner_)));
}

// Returns whether it has changed.
bool Locker::update_rank(Task& task, std::optional<unsigned> own_rank) {
  return watchers_of(task.tid).with_listeners([&](auto& listeners) {
    if (own_rank) task.own_rank = *own_rank;
    u8 rank = task.own_rank;
    for (Listener& listener : listeners) {
      auto& watcher = static_cast<Locker&>(listener);
      if (watcher.watched_ == static_cast<u32>(task.tid) && &watcher.task_ != &task)
        rank = std::max(rank, watcher.rank_.load());
    }
    if (rank == task.rank) return false;
    change_rank(task, rank);
    return true;
  });
}

[[gnu::noinline]] void Locker::settle_ranks(Borrowed<Task> task, std::optional<unsigned> own_rank) {
  for (unsigned length = 0; task && length < kLongestChain; length++, own_rank.reset()) {
    if (!update_rank(*task, own_rank) || task.get() == running_task()) return;
    auto table = bucket(task->pi_bucket.load()).lock();
    Locker* waiter = table->find(*task);
    if (!waiter) return;
    waiter->stand_by_rank(*table);
    task = find_task(static_cast<int>(table->find(waiter->futex_)->watched_));
  }
}

void set_own_rank(Task& task, unsigned rank) {
  if (rank != task.own_rank) Locker::settle_ranks(&task, rank);
}
