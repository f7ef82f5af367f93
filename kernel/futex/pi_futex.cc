// Taking and handing on a lock. locker.hh has the outline.
#include "kernel/futex/futex.hh"
#include "kernel/futex/locker.hh"
#include "kernel/task/pid_namespace.hh"

WaitQueue& Locker::watchers_of(u32 tid) {
  static constinit std::array<WaitQueue, 1 << kTableBits> queues;
  return queues[hash_word(tid, kTableBits)];
}

Guarded<Locker::Table>& Locker::bucket(size_t index) {
  struct alignas(kCacheLine) Bucket {
    Guarded<Table> table;
  };
  static constinit std::array<Bucket, 1 << kTableBits> buckets;
  return buckets[index].table;
}

Locker* Locker::Table::find(const Futex& futex, const Locker* previous) const {
  Locker* locker = previous ? Lockers::after(previous) : lockers.front();
  while (locker && !locker->is_for(futex)) locker = Lockers::after(locker);
  return locker;
}

Locker* Locker::Table::find(const Task& task) const {
  Locker* locker = lockers.back();
  while (locker && &locker->task_ != &task) locker = locker->line_link_.previous;
  return locker;
}

bool Locker::notify(u32 tid) {
  if (tid == watched_) {
    watched_has_let_go_ = true;
    ask_to_recheck();
  }
  return false;
}

// Makes it look at the word again.
void Locker::ask_to_recheck() {
  must_recheck_ = true;
  wake(task_);
}

// Zero is nobody.
void Locker::watch(u32 owner) {
  if (owner == watched_) return;
  if (watched_) watchers_of(watched_).remove(*this);
  watched_ = owner;
  watched_has_let_go_ = false;
  if (owner) watchers_of(owner).add(*this);
}

void Locker::pass_watch_to(Locker& next) {
  next.watch(watched_);
  if (watched_ && !watched_has_let_go_) return;
  next.watched_has_let_go_ = true;
  next.ask_to_recheck();
}

void Locker::join(Table& table) {
  table.lockers.push_back(this);
  arrival_ = ++table.arrivals;
  task_.pi_bucket.store(futex_.hash(kTableBits));  // before the rank; pairs with settle_ranks()
  if (task_.is_real_time()) [[unlikely]]
    stand_by_rank(table);
}

// The next in line takes over the watch.
void Locker::leave(Table& table) {
  if (Locker* next = arrival_ && table.find(futex_) == this ? table.find(futex_, this) : nullptr)
    pass_watch_to(*next);
  watch(0);
  if (std::exchange(arrival_, 0)) table.lockers.remove(this);
}

// Takes the lock if it has no living owner, and nobody is ahead. Otherwise it makes the owner come
// to the kernel to unlock it, and returns false.
Result<bool> Locker::take_or_contend(Table& table, const Futex& alias) {
  u32 tid = task_.local_tid;
  Locker* first = table.find(futex_);
  for (;;) {
    u32 old = TRY(alias.update([&](u32 word) -> u32 {
      u32 owner = word & FUTEX_TID_MASK;
      if (!owner && !first) return (word & FUTEX_OWNER_DIED) | tid;
      return owner == tid ? word : word | FUTEX_WAITERS;
    }));
    int named = static_cast<int>(old & FUTEX_TID_MASK);
    u32 owner = owner_ = id_meant_by(task_.process(), named);
    if (named == task_.local_tid) return Error(EDEADLK);
    if (!owner && !first) return true;
    if (first && first != this) {
      if (!owner || owner != first->watched_) first->ask_to_recheck();
      return false;
    }

    watch(owner);  // before the search; pairs with abandon_pi_locks()
    if (owner && !watched_has_let_go_ && find_task(static_cast<int>(owner))) return false;
    old |= FUTEX_WAITERS;
    u32 taken = tid | FUTEX_WAITERS | (owner ? FUTEX_OWNER_DIED : old & FUTEX_OWNER_DIED);
    // The owner may have changed the word, and then ended.
    if (TRY(alias.word_.compare_exchange(old, first ? taken : old)) != old) continue;
    if (!first) return Error(ESRCH);
    watch(task_.tid);
    return true;
  }
}

// Returns whether it has the lock. It stays in line only if it has not, and may wait.
Result<bool> Locker::attempt(const Futex& alias, bool may_wait) {
  if (was_handed_lock_) return true;  // without waiting for the giver to leave the bucket
  AtExit once_unlocked([this] {
    if (rank_.load(relaxed)) [[unlikely]]
      lend_rank();
  });
  auto table = bucket(futex_.hash(kTableBits)).lock();
  if (was_handed_lock_) return true;
  must_recheck_ = false;
  Result<bool> taken = take_or_contend(*table, alias);
  if (!taken || *taken || !may_wait) {
    leave(*table);
  } else if (!arrival_) {
    join(*table);
  }
  return taken;
}

// Goes from each waiter to the owner of its lock. If that leads back here, it returns a number that
// is the same next time only if they are all still in the same waits.
std::optional<u64> Locker::trace_cycle() const {
  u64 arrivals = 0;
  int tid = task_.tid;
  for (unsigned length = 0; length < kLongestChain; length++) {
    if (length > 1) yield_point();
    Borrowed<Task> task = find_task(tid);
    if (!task) return std::nullopt;
    auto table = bucket(task->pi_bucket.load()).lock();
    Locker* waiter = table->find(*task);
    if (!waiter) return std::nullopt;
    arrivals = std::rotl(arrivals, 7) + waiter->arrival_;
    tid = static_cast<int>(table->find(waiter->futex_)->watched_);
    if (tid == task_.tid) return arrivals;
  }
  return std::nullopt;
}

Result<> Locker::lock(std::optional<Deadline> deadline) {
  if (TRY(attempt(futex_, deadline.has_value()))) return {};
  if (!deadline) return Error(EAGAIN);
  // One pass may join waits that were never in progress together.
  std::optional<u64> cycle = trace_cycle();
  return finish(cycle && cycle == trace_cycle() ? Error(EDEADLK) : Result<>(), *deadline);
}

Result<> Locker::begin_on_behalf(const Futex& alias) {
  if (!TRY(attempt(alias, true))) return {};
  was_handed_lock_ = true;
  wake(task_);
  return {};
}

Result<> Locker::finish(Result<> waited, Deadline deadline) {
  for (;;) {
    if (waited) waited = sleep_for_condition([this] { return is_needed(); }, deadline);
    if (TRY(attempt(futex_, static_cast<bool>(waited)))) break;
    TRY(waited);
  }
  // A task that has been killed would never put the lock on its robust list, so it passes it on.
  if (!was_handed_lock_ || !interrupted(task_, Interrupt::kFatalSignal)) return {};
  TRY(unlock(futex_));
  return Error(ERESTARTSYS);
}

// Returns the new owner, if there is one.
Result<Borrowed<Task>> Locker::hand_over(const Futex& futex) {
  auto table = bucket(futex.hash(kTableBits)).lock();
  Locker* next_owner = table->find(futex);
  auto is_held = [tid = current_task().local_tid](u32 word) {
    return (word & FUTEX_TID_MASK) == static_cast<u32>(tid);
  };
  u32 handed = next_owner ? next_owner->task_.local_tid | FUTEX_WAITERS : 0;
  if (!is_held(TRY(futex.update([&](u32 word) { return is_held(word) ? handed : word; }))))
    return Error(EPERM);
  if (!next_owner) return Borrowed<Task>();
  Task& task = next_owner->task_;
  next_owner->watch(task.tid);
  next_owner->leave(*table);
  next_owner->was_handed_lock_ = true;
  return Borrowed(&task);
}

// The next owner is woken outside the bucket's lock, which it will soon want.
Result<> Locker::unlock(const Futex& futex) {
  if (Borrowed<Task> next_owner = TRY(hand_over(futex))) wake(*next_owner);
  if (Task& task = current_task(); task.rank != task.own_rank) [[unlikely]]
    settle_ranks(&task);
  return {};
}

[[gnu::noinline, gnu::flatten]] Result<> Futex::lock(std::optional<Deadline> deadline) const {
  return Locker(*this).lock(deadline);
}

[[gnu::noinline]] Result<> Futex::unlock() const { return Locker::unlock(*this); }

void abandon_pi_locks(int tid) { Locker::announce_end(tid); }
