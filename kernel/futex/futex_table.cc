#include "kernel/futex/futex_table.hh"

// It lives on the waiting task's stack, and is gone as soon as `bucket` is null.
struct Futex::Waiter {
  Key key;
  u32 bitset;
  Task& task = current_task();
  std::atomic<Bucket*> bucket = nullptr;
  ListLink<Waiter> link;

  Result<> sleep(Deadline deadline);
};

class alignas(kCacheLine) Futex::Bucket {
 public:
  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  bool may_have_waiters() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with add()
    return count_.load(relaxed);
  }

  // Only a guess without the lock.
  bool has_at_most(int waiters) const { return count_.load(relaxed) <= static_cast<u32>(waiters); }

  // The rest need the lock.
  void add(Waiter& waiter) {
    waiters_.push_back(&waiter);
    waiter.bucket.store(this, relaxed);
    count_.fetch_add(1);
  }
  void remove(Waiter& waiter) {
    waiters_.remove(&waiter);
    count_.store(count_.load(relaxed) - 1, relaxed);
  }
  void release(Waiter& waiter) {
    Task& task = waiter.task;
    remove(waiter);
    waiter.bucket.store(nullptr, ::release);  // pairs with sleep()
    ::wake(task);
  }

  int wake(Key key, int count, u32 bitset = FUTEX_BITSET_MATCH_ANY) {
    int woken = 0;
    for (Waiter& waiter : waiters_) {
      if (waiter.key != key || !(waiter.bitset & bitset)) continue;
      release(waiter);
      if (++woken >= count) break;
    }
    return woken;
  }

  int move(Key key, int count, Bucket& to, Key new_key) {
    int moved = 0;
    for (Waiter& waiter : waiters_) {
      if (moved == count) break;
      if (waiter.key != key) continue;
      waiter.key = new_key;
      moved++;
      if (&to == this) continue;
      remove(waiter);
      to.add(waiter);
    }
    return moved;
  }

 private:
  SpinLock lock_;
  std::atomic<u32> count_ = 0;
  List<Waiter, &Waiter::link> waiters_;
};

// Holds two buckets, which may be the same one. They are locked in order of address.
class Futex::BucketPair : Pinned {
 public:
  // Out of line, so that the lock checker sees one place, and so one class of lock.
  [[gnu::noinline]] BucketPair(Bucket& a, Bucket& b)
      : lower_(std::min(&a, &b)), upper_(std::max(&a, &b)) {
    lower_->lock();
    if (upper_ != lower_) upper_->lock();
  }
  ~BucketPair() {
    if (upper_ != lower_) upper_->unlock();
    lower_->unlock();
  }

 private:
  Bucket* lower_;
  Bucket* upper_;
};

// Leaves the table, one way or the other. A wake-up that races with a signal or timeout wins.
Result<> Futex::Waiter::sleep(Deadline deadline) {
  Result<> slept = sleep_for_condition([&] { return !bucket.load(acquire); }, deadline);
  while (Bucket* home = bucket.load(acquire)) {
    Holding holding(*home);
    if (bucket.load(relaxed) != home) continue;  // requeued or woken
    home->remove(*this);
    return slept;
  }
  return {};
}

// Returns the outcome of the operation's comparison.
Result<bool> Futex::operate(u32 operation) const {
  auto signed_field = [&](unsigned shift) { return static_cast<i32>(operation << shift) >> 20; };
  u32 kind = operation >> 28 & 7, comparison = operation >> 24 & 15, operand = signed_field(8);
  if (operation >> 28 & FUTEX_OP_OPARG_SHIFT) operand = 1U << (operand & 31);
  if (kind > FUTEX_OP_XOR) return Error(ENOSYS);

  i32 old = TRY(update([&](u32 value) {
    switch (kind) {
      case FUTEX_OP_SET: return operand;
      case FUTEX_OP_ADD: return value + operand;
      case FUTEX_OP_OR: return value | operand;
      case FUTEX_OP_ANDN: return value & ~operand;
      default: return value ^ operand;
    }
  }));
  i32 bound = signed_field(20);
  switch (comparison) {
    case FUTEX_OP_CMP_EQ: return old == bound;
    case FUTEX_OP_CMP_NE: return old != bound;
    case FUTEX_OP_CMP_LT: return old < bound;
    case FUTEX_OP_CMP_LE: return old <= bound;
    case FUTEX_OP_CMP_GT: return old > bound;
    case FUTEX_OP_CMP_GE: return old >= bound;
    default: return Error(ENOSYS);  // as on Linux, with the word changed
  }
}

Result<Futex> Futex::at(Task& task, u64 address, bool is_private) {
  if (address % sizeof(u32)) return Error(EINVAL);
  if (!is_user_range(address, sizeof(u32))) return Error(EFAULT);
  Futex futex;
  futex.key_ = is_private ? Key{&task.space(), address} : TRY(task.space().identify_word(address));
  futex.word_ = UserInOut<u32>(address);
  return futex;
}

Futex::Bucket& Futex::bucket() const {
  constexpr unsigned kBits = 14;
  static constinit std::array<Bucket, 1 << kBits> buckets;
  return buckets[hash(kBits)];
}

Result<> Futex::wait(u32 expected, u32 bitset, Deadline deadline) const {
  if (TRY(word_.load()) != expected) return Error(EAGAIN);
  if (deadline.time != kForever && deadline.monotonic() <= monotonic_now()) return Error(ETIMEDOUT);
  Waiter waiter{key_, bitset};
  {
    Bucket& home = bucket();
    Holding holding(home);
    home.add(waiter);
    AtExit withdraw([&] { home.remove(waiter); });
    if (TRY(word_.load()) != expected) return Error(EAGAIN);
    withdraw.dismiss();
  }
  return waiter.sleep(deadline);
}

int Futex::wake(int count, u32 bitset) const {
  Bucket& home = bucket();
  if (!home.may_have_waiters()) return 0;
  Holding holding(home);
  return home.wake(key_, count, bitset);
}

[[gnu::noinline]] Result<int> Futex::requeue(const Futex& target, int wakes, int moves,
                                             std::optional<u32> expected) const {
  Bucket& home = bucket();
  auto compare = [&]() -> Result<> {
    return expected && TRY(word_.load()) != *expected ? Error(EAGAIN) : Result<>();
  };
  TRY(compare());
  if (!home.may_have_waiters()) return 0;
  // If none will be left to move, the target's bucket is spared.
  if (home.has_at_most(wakes)) {
    Holding holding(home);
    TRY(compare());
    if (home.has_at_most(wakes)) return home.wake(key_, wakes);
  }
  BucketPair holding(home, target.bucket());
  TRY(compare());
  int woken = wakes ? home.wake(key_, wakes) : 0;
  return woken + home.move(key_, moves, target.bucket(), target.key_);
}

[[gnu::noinline]] Result<int> Futex::wake_and_operate(int wakes, const Futex& second,
                                                      int second_wakes, u32 operation) const {
  BucketPair holding(bucket(), second.bucket());
  bool holds = TRY(second.operate(operation));
  int woken = bucket().wake(key_, wakes);
  return woken + (holds ? second.bucket().wake(second.key_, second_wakes) : 0);
}

Result<> Futex::abandon(int tid) const {
  auto is_held = [&](u32 value) { return (value & FUTEX_TID_MASK) == static_cast<u32>(tid); };
  Bucket& home = bucket();
  Holding holding(home);
  u32 old = TRY(update([&](u32 value) -> u32 {
    return is_held(value) ? (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED : value;
  }));
  // A free word means that the task died between unlocking it and waking a waiter.
  if (is_held(old) || (old & FUTEX_TID_MASK) == 0) home.wake(key_, 1);
  return {};
}
