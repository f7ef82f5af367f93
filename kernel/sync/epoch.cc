// The clock advances when every core in the quorum has seen its present value. So by the time it
// has advanced twice, each core has reached a safe point and flushed its deltas since it stood at
// the first value.
#include "kernel/sync/epoch.hh"

#include "kernel/lib/check.hh"
#include "kernel/sync/refcache.hh"

class RetiredList {
 public:
  bool empty() const { return !first_; }

  void add(Retirable* object) {
    object->next_retired_ = first_;
    if (!first_) last_ = object;
    first_ = object;
  }

  void take_all_from(RetiredList& other) {
    if (other.empty()) return;
    other.last_->next_retired_ = first_;
    if (!first_) last_ = other.last_;
    first_ = std::exchange(other.first_, nullptr);
  }

  void reclaim(unsigned most) {
    Retirable* object = first_;
    for (; object && most > 0; most--) std::exchange(object, object->next_retired_)->reclaim();
    first_ = object;
  }

 private:
  Retirable* first_ = nullptr;
  Retirable* last_ = nullptr;
};

namespace {

struct alignas(kCacheLine) Epoch {
  std::atomic<u64> value;
};
constexpr u64 kAbsent = 0;
constinit Epoch epoch_clock = {1};
PER_CORE PerCore<Epoch> seen;

struct Backlog {
  struct Batch {
    RetiredList objects;
    u64 due;
  };
  RetiredList fresh;  // since the last pass
  std::array<Batch, epoch::kGrace + 1> batches;
  RetiredList ripe;
};
PER_CORE PerCore<Backlog> backlog;

// The look ends at the first core that is behind. Starting from the next one, it is usually short,
// whichever core is the last to pass.
void try_to_advance(u64 from) {
  for (unsigned step = 1; step < core_count(); step++) {
    u64 theirs = seen.on((this_core() + step) % core_count()).value.load();
    if (theirs != from && theirs != kAbsent) return;
  }
  epoch_clock.value.compare_exchange_strong(from, from + 1);
}

void set_membership(bool is_member) {
  std::atomic<u64>& members = epoch::quorum.members[this_core() / 64];
  u64 bit = u64{1} << this_core() % 64;
  if (static_cast<bool>(members.load(relaxed) & bit) == is_member) return;
  is_member ? members.fetch_or(bit) : members.fetch_and(~bit);
  epoch::quorum.size += is_member ? 1 : -1;
}

}  // namespace

void Retirable::retire() { backlog->fresh.add(this); }

namespace epoch {

PER_CORE PerCore<u64> safe_points;
constinit Quorum quorum;

u64 now() { return epoch_clock.value.load(); }

void report_safe_point() {
  u64 present = now();
  delta_cache->flush();

  // The fence puts the unlinking of these objects before the reading of the clock.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  u64 due = now() + kGrace;
  Backlog& own = *backlog;
  Backlog::Batch& newest = own.batches[due % own.batches.size()];
  if (newest.due != due) own.ripe.take_all_from(newest.objects);
  newest.objects.take_all_from(own.fresh);
  newest.due = due;

  seen->value.store(present);
  try_to_advance(present);

  for (Backlog::Batch& batch : own.batches) {
    if (batch.due <= now()) own.ripe.take_all_from(batch.objects);
  }
}

bool reclaim_batch() {
  constexpr unsigned kBatch = kSanitized ? 32 : 256;
  backlog->ripe.reclaim(kBatch);
  return !backlog->ripe.empty();
}

bool has_backlog() {
  auto waits = [](const Backlog::Batch& batch) { return !batch.objects.empty(); };
  return !backlog->fresh.empty() || !backlog->ripe.empty() || delta_cache->needs_flush() ||
         std::ranges::any_of(backlog->batches, waits);
}

bool try_leave() {
  delta_cache->flush_held_back();
  if (has_backlog()) return false;
  seen->value.store(kAbsent);
  set_membership(false);
  return true;
}

// A stale value does no harm: it holds the clock back until this core's next pass.
void join() {
  set_membership(true);
  seen->value.store(now());
}

bool awaits(unsigned core) {
  u64 theirs = seen.on(core).value.load(relaxed);
  return theirs != kAbsent && theirs != now();
}

}  // namespace epoch
