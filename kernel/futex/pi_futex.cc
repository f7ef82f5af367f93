// Futexes that know their owner.
//
// The word is the truth, since programs change it too. The waiters for one word stand in line, and
// the first of them watches for the end of the thread that the word names. So a thread that ends
// needs no list of its locks, and one for which nobody waits writes nothing.
//
// Lock order: a bucket, then a queue of watchers.
#include "kernel/futex/futex.hh"
#include "kernel/futex/futex_table.hh"

namespace {

constexpr unsigned kTableBits = 10;

// The events of a wake-up here are the ID of the thread that has let go.
WaitQueue& watchers_of(u32 tid) {
  static constinit std::array<WaitQueue, 1 << kTableBits> queues;
  return queues[hash_word(tid, kTableBits)];
}

}  // namespace

// A task inside FUTEX_LOCK_PI. Its bucket's lock guards all but the atomics.
class Locker final : WaitQueue::Listener {
 public:
  explicit Locker(const Futex& futex) : futex_(futex) {}
  Result<> lock(std::optional<Deadline> deadline);
  static Result<> unlock(const Futex& futex);

 private:
  ListLink<Locker> line_link_;
  using Lockers = List<Locker, &Locker::line_link_>;
  struct Table {
    Lockers lockers;
    u64 arrivals = 0;

    // The first in line for the futex, or the next after `previous`.
    Locker* find(const Futex& futex, const Locker* previous = nullptr) const;
  };
  static Guarded<Table>& bucket(size_t index);

  static Result<Borrowed<Task>> hand_over(const Futex& futex);

  bool notify(u32 tid) override;
  void ask_to_recheck();
  void watch(u32 owner);
  void join(Table& table);
  void leave(Table& table);
  Result<bool> take_or_contend(Table& table);
  Result<bool> attempt(bool may_wait);
  std::optional<u64> trace_cycle() const;

  const Futex& futex_;
  Task& task_ = current_task();
  u64 arrival_ = 0;                            // zero unless it is in line
  std::atomic<bool> was_handed_lock_ = false;  // after this, it may be gone at any moment
  std::atomic<u32> watched_ = 0;
  std::atomic<bool> watched_has_let_go_ = false, must_recheck_ = false;
};

Guarded<Locker::Table>& Locker::bucket(size_t index) {
  struct alignas(kCacheLine) Bucket {
    Guarded<Table> table;
  };
  static constinit std::array<Bucket, 1 << kTableBits> buckets;
  return buckets[index].table;
}

Locker* Locker::Table::find(const Futex& futex, const Locker* previous) const {
  Locker* locker = previous ? Lockers::after(previous) : lockers.front();
  while (locker && locker->futex_.key_ != futex.key_) locker = Lockers::after(locker);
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

void Locker::join(Table& table) {
  table.lockers.push_back(this);
  arrival_ = ++table.arrivals;
  task_.pi_bucket.store(futex_.hash(kTableBits));
}

// The next in line takes over the watch.
void Locker::leave(Table& table) {
  if (Locker* next = arrival_ && table.find(futex_) == this ? table.find(futex_, this) : nullptr) {
    next->watch(watched_);
    if (!watched_ || watched_has_let_go_) {
      next->watched_has_let_go_ = true;
      next->ask_to_recheck();
    }
  }
  watch(0);
  if (std::exchange(arrival_, 0)) table.lockers.remove(this);
}

// Takes the lock if it has no living owner, and nobody is ahead. Otherwise it makes the owner come
// to the kernel to unlock it, and returns false.
Result<bool> Locker::take_or_contend(Table& table) {
  u32 tid = task_.tid;
  Locker* first = table.find(futex_);
  for (;;) {
    u32 old = TRY(futex_.update([&](u32 word) -> u32 {
      u32 owner = word & FUTEX_TID_MASK;
      if (!owner && !first) return (word & FUTEX_OWNER_DIED) | tid;
      return owner == tid ? word : word | FUTEX_WAITERS;
    }));
    u32 owner = old & FUTEX_TID_MASK;
    if (owner == tid) return Error(EDEADLK);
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
    if (TRY(futex_.word_.compare_exchange(old, first ? taken : old)) != old) continue;
    if (!first) return Error(ESRCH);
    watch(tid);
    return true;
  }
}

// Returns whether it has the lock. It stays in line only if it has not, and may wait.
Result<bool> Locker::attempt(bool may_wait) {
  if (was_handed_lock_) return true;  // without waiting for the giver to leave the bucket
  auto table = bucket(futex_.hash(kTableBits)).lock();
  if (was_handed_lock_) return true;
  must_recheck_ = false;
  Result<bool> taken = take_or_contend(*table);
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
  constexpr unsigned kLongestChain = 1024;
  u64 arrivals = 0;
  int tid = task_.tid;
  for (unsigned length = 0; length < kLongestChain; length++) {
    if (length > 1) yield_point();
    Borrowed<Task> task = find_task(tid);
    if (!task) return std::nullopt;
    auto table = bucket(task->pi_bucket.load()).lock();
    Locker* waiter = table->lockers.back();
    while (waiter && &waiter->task_ != task.get()) waiter = waiter->line_link_.previous;
    if (!waiter) return std::nullopt;
    arrivals = std::rotl(arrivals, 7) + waiter->arrival_;
    tid = static_cast<int>(table->find(waiter->futex_)->watched_);
    if (tid == task_.tid) return arrivals;
  }
  return std::nullopt;
}

Result<> Locker::lock(std::optional<Deadline> deadline) {
  if (TRY(attempt(deadline.has_value()))) return {};
  if (!deadline) return Error(EAGAIN);
  // One pass may join waits that were never in progress together.
  std::optional<u64> cycle = trace_cycle();
  Result<> waited = cycle && cycle == trace_cycle() ? Error(EDEADLK) : Result<>();
  for (;;) {
    if (waited)
      waited = sleep_for_condition([&] { return must_recheck_ || was_handed_lock_; }, *deadline);
    if (TRY(attempt(static_cast<bool>(waited)))) break;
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
  auto is_held = [tid = current_task().tid](u32 word) {
    return (word & FUTEX_TID_MASK) == static_cast<u32>(tid);
  };
  u32 handed = next_owner ? next_owner->task_.tid | FUTEX_WAITERS : 0;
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
  return {};
}

[[gnu::noinline]] Result<> Futex::lock(std::optional<Deadline> deadline) const {
  return Locker(*this).lock(deadline);
}

[[gnu::noinline]] Result<> Futex::unlock() const { return Locker::unlock(*this); }

void abandon_pi_locks(int tid) { watchers_of(tid).wake_all(tid); }
