#include "kernel/sync/refcache.hh"

PER_CORE PerCore<DeltaCache> delta_cache;

namespace {

// For a counter that only this core writes. It stays in order with the stores around it.
void advance(u64& counter) {
  std::atomic_ref(counter).store(counter + 1, release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace

[[gnu::noinline]] void DeltaCache::add_elsewhere(Way& home, Refcounted* object, i64 delta) {
  Way& spare = partner_of(home);
  if (spare.object == object) {
    spare.delta += delta;
    return;
  }
  if (Way& way = home.object ? spare : home; !way.object) {
    way = {object, delta};
    occupied_[occupied_count_++] = &way - ways_.data();
    return;
  }
  advance(flushes_begun_);
  // The two ways take turns, so two objects that are in use soon have one each.
  Way evicted = std::exchange(flushes_begun_ % 2 ? home : spare, {object, delta});
  evicted.object->apply(evicted.delta);
  advance(flushes_ended_);
}

// Applying a delta can add others, so those that are held back are listed again only at the end.
void DeltaCache::flush_all_but(unsigned most_held_back) {
  std::array<u16, kMostHeldBack> held;
  held_back_ = 0;
  advance(flushes_begun_);
  while (occupied_count_ > 0) {
    u16 index = occupied_[--occupied_count_];
    Way way = ways_[index];
    if (held_back_ < most_held_back && way.object->may_hold_back(way.delta)) {
      held[held_back_++] = index;
    } else {
      ways_[index] = {};
      way.object->apply_in_any_mode(way.delta);
    }
  }
  for (u16 index : std::span(held).first(held_back_)) occupied_[occupied_count_++] = index;
  advance(flushes_ended_);
}

// It does not wait for a flush, which may need a lock that the caller holds.
std::optional<i64> Refcounted::observe_count() const {
  u64 ended = 0, begun = 0;
  i64 count = 0;
  for (unsigned core = 0; core < core_count(); core++) {
    DeltaCache& cache = delta_cache.on(core);
    ended +=
        std::atomic_ref(cache.flushes_ended_).load(acquire);  // these acquires pair with advance()
    DeltaCache::Way& home = cache.way_for(this);
    for (DeltaCache::Way* way : {&home, &DeltaCache::partner_of(home)}) {
      if (std::atomic_ref(way->object).load(acquire) == this)
        count += std::atomic_ref(way->delta).load(acquire);
    }
  }
  count += (state_.load(acquire) & ~(kOne - 1)) / kOne;
  for (unsigned core = 0; core < core_count(); core++)
    begun += std::atomic_ref(delta_cache.on(core).flushes_begun_).load(acquire);
  return begun == ended ? std::optional(count) : std::nullopt;
}

bool Refcounted::may_hold_back(i64 delta) const {
  if (delta <= 0) return false;
  i64 state = state_.load(relaxed);
  return state >= kOne && state % kOne == (kScalable | kLongLived);
}

[[gnu::noinline]] void Refcounted::apply(i64 delta) {
  i64 before = state_.load(relaxed), after = before + delta * kOne;
  bool plainly_eager = before % kOne == 0;
  if (!plainly_eager || !state_.compare_exchange_weak(before, after ? after : kExpired)) {
    return apply_in_any_mode(delta);
  }
  if (after) return;
  expire();
  retire();
}

[[gnu::noinline]] void Refcounted::apply_in_any_mode(i64 delta) {
  auto is_zero = [](i64 state) { return (state & ~(kOne - 1)) == 0; };
  i64 before = state_.load(relaxed), after;
  // Changes that cancelled out matter only to a zero or a review, which they make dirty.
  if (delta == 0 && !is_zero(before) && !(before & kUnderReview)) return;
  do {
    ASSERT(!(before & kExpired));
    after = before + delta * kOne;
    if (before & kUnderReview) {
      after |= kDirty;
    } else if (is_zero(after)) {
      after |= before & kScalable ? kUnderReview : kExpired;
    }
  } while (!state_.compare_exchange_weak(before, after, std::memory_order_acq_rel, relaxed));

  if (after & kExpired) expire();
  if (after & ~before & (kExpired | kUnderReview)) retire();
}

[[gnu::noinline]] bool Refcounted::try_ref() {
  i64 before = state_.load(acquire), after;  // pairs with apply_in_any_mode()
  do {
    if (before & kExpired) return false;
    if (!(before & kScalable)) {
      if (before < kOne) return false;
    } else if (!(before & kUnderReview)) {
      delta_cache->add(this, 1);  // a review that starts now will wait for this delta
      return true;
    }
    after = (before + kOne) | (before & kUnderReview ? kDirty : 0);
  } while (!state_.compare_exchange_weak(before, after));
  return true;
}

i64 Refcounted::state_when_sole() const {
  return kOne | kScalable | (state_.load(relaxed) & (kNoWeakReferences | kLongLived));
}

void Refcounted::unref_last() {
  i64 sole = state_when_sole();
  state_.compare_exchange_strong(sole, sole - kOne + kUnderReview) ? retire() : unref();
}

void Refcounted::make_scalable() {
  if (!scalable()) state_.fetch_or(kScalable);
}

void Refcounted::make_scalable_for_long_life() {
  if (!scalable()) state_.fetch_or(kScalable | kLongLived);
}

// The bias keeps the global count from zero while cores still have deltas for it.
bool Refcounted::begin_eager() {
  i64 before = state_.load(relaxed);
  do {
    if (!(before & kScalable)) return false;
  } while (!state_.compare_exchange_weak(before, before - kScalable + kTransitionBias * kOne));
  return true;
}

bool Refcounted::begin_sole_review() {
  i64 sole = state_when_sole();
  return state_.compare_exchange_strong(sole, sole | kUnderReview);
}

// A grace period has passed since the object expired, or since it came under review.
void Refcounted::reclaim() {
  i64 before = state_.load(acquire), after;  // pairs with apply_in_any_mode()
  if (before & kExpired) {
    delete this;
    return;
  }
  do {
    bool zero = (before & ~(kOne - 1)) == 0;
    bool doubtful = before & kScalable && before & kDirty;
    after = before & ~(kUnderReview | kDirty);
    if (zero) after |= doubtful ? kUnderReview : kExpired;
  } while (!state_.compare_exchange_weak(before, after));

  if (after & kExpired) {
    if (after & kNoWeakReferences) return delete this;
    expire();
  }
  if (after & (kExpired | kUnderReview)) retire();
}
