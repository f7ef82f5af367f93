#include "kernel/futex/futex_table.hh"

#include "kernel/futex/bucket.hh"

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

Result<> Futex::enter(Waiter& waiter, u32 expected) const {
  Bucket& home = bucket();
  Holding holding(home);
  home.add(waiter);
  AtExit withdraw([&] { home.remove(waiter); });
  TRY(compare(expected));
  withdraw.dismiss();
  return {};
}

// A wake-up that races with a signal or a timeout wins.
Result<> Futex::wait(u32 expected, u32 bitset, Deadline deadline) const {
  TRY(compare(expected));
  if (deadline.time != kForever && deadline.monotonic() <= monotonic_now()) return Error(ETIMEDOUT);
  Waiter waiter{key_, bitset};
  TRY(enter(waiter, expected));
  Result<> slept = sleep_for_condition([&] { return waiter.is_woken(); }, deadline);
  return !slept && waiter.withdraw() ? slept : Result<>();
}

[[gnu::noinline, gnu::flatten]] Result<size_t> Futex::wait_for_any(
    std::span<const Expectation> wanted, Deadline deadline) {
  for (const auto& [futex, value] : wanted) TRY(futex.compare(value));
  auto waiters = TRY(HeapArray<Waiter>::create(wanted.size()));
  Result<> outcome;
  size_t entered = 0;
  for (const auto& [futex, value] : wanted) {
    waiters[entered].key = futex.key_;
    waiters[entered].bitset = FUTEX_BITSET_MATCH_ANY;
    if (!(outcome = futex.enter(waiters[entered], value))) break;
    entered++;
  }
  auto is_any_woken = [&] { return std::ranges::any_of(waiters, &Waiter::is_woken); };
  if (outcome) outcome = sleep_for_condition(is_any_woken, deadline);

  Result<size_t> woken = Error(outcome.error());
  for (size_t index = 0; index < entered; index++) {
    if (!waiters[index].withdraw()) woken = index;
  }
  return woken;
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
  auto compare = [&] { return expected ? this->compare(*expected) : Result<>(); };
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
