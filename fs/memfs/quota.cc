#include "fs/memfs/quota.hh"

#include "kernel/sched/scheduler.hh"

// While one lasts, the shares do not add up, and the version is odd.
class Quota::Collection : ::Pinned {
 public:
  explicit Collection(Quota& quota) : locked_(quota.collection_lock_), version_(quota.version_) {
    version_++;
  }
  ~Collection() { version_++; }

 private:
  Holding<SpinLock> locked_;
  std::atomic<u32>& version_;
};

Result<> Quota::allocate_shares() {
  shares_ = TRY(HeapArray<Share>::create(core_count()));
  return {};
}

i64 Quota::collect() {
  i64 left = 0;
  for (Share& share : shares_) left += share.left.exchange(0, relaxed);
  return left;
}

void Quota::divide(i64 left) {
  i64 each = std::max<i64>(left, 0) / 2 / core_count();
  for (Share& share : shares_) share.left.fetch_add(each, relaxed);
  own_share().fetch_add(left - each * core_count(), relaxed);
}

[[gnu::noinline]] bool Quota::take_within_limit(i64 amount) {
  std::atomic<i64>& share = own_share();
  if (mode_.load(relaxed) != Mode::kLimiting) return share.fetch_sub(amount, relaxed), true;
  for (i64 left = share.load(relaxed); left >= amount;) {
    if (share.compare_exchange_weak(left, left - amount, relaxed)) return true;
  }
  Collection collection(*this);
  i64 left = collect();
  bool fits = left >= amount || limit() == kUnlimited;
  divide(fits ? left - amount : left);
  return fits;
}

u64 Quota::used() {
  auto add_up = [this] {
    i64 used = static_cast<i64>(limit());
    for (const Share& share : shares_) used -= share.left.load(relaxed);
    return std::max<i64>(used, 0);
  };
  u32 version = version_.load(acquire);  // pairs with ~Collection()
  u64 used = add_up();
  std::atomic_thread_fence(acquire);  // pairs with Collection()
  if (version % 2 == 0 && version_.load(relaxed) == version) return used;
  Holding locked(collection_lock_);
  return add_up();
}

void Quota::set_limit(u64 limit) {
  if (limit == this->limit()) return;
  if (mode_ == Mode::kCounting) {
    mode_ = Mode::kCountingAtomically;
    await_grace_period();
  }
  Collection collection(*this);
  divide(collect() + static_cast<i64>(limit - limit_.exchange(limit)));
  mode_ = limit == kUnlimited ? Mode::kCountingAtomically : Mode::kLimiting;
}
