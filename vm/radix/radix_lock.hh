// The lock on a range of a radix array.
//
// Locking a slot locks everything beneath it. A range is locked by taking, in ascending order, the
// fewest slots that cover it, and then checking from the root down that no ancestor is locked or
// has changed. At any obstacle the locker lets go of all, waits and tries again. The holder of an
// ancestor in turn waits for each slot beneath to be free before it looks at it. Taking a lock is a
// full fence, so one of the two always sees the other.
//
// Nobody tries for ever. After a few failures a locker joins the array's queue. The first there
// reserves its keys, and all who want any of them then queue behind it, so each other core can
// overtake it only once more. Lockers of other keys just read the reservation.
//
// A core locks one range of an array at a time. Until share() is called, every locker takes the
// root instead, which costs one atomic instruction whatever the range.
#pragma once

#include "vm/radix/radix_array.hh"

template <class Value>
class RadixArray<Value>::RangeLock : Pinned {
 public:
  class Entry {
   public:
    Value get() const { return slot_->value(*parent_); }
    void set(Value value) { slot_->set(value); }

    Slot* slot_ = nullptr;
    Slot* parent_ = nullptr;
  };

 protected:
  // Neighbouring slots of one node.
  struct Run {
    Place first;
    u64 end;  // the last of them is the one that holds the key before this

    u64 count() const { return ((end - 1 - first.key) >> first.shift) + 1; }
    // Those that overlap the range.
    Run within(Range range) const {
      u64 skipped = range.first > first.key ? (range.first - first.key) >> first.shift : 0;
      return {
          {first.slot + skipped, first.parent, first.key + (skipped << first.shift), first.shift},
          std::min(end, range.end)};
    }
    u64 mask() const {
      return bits_between(index_of(first.key, first.shift), index_of(end - 1, first.shift) + 1);
    }
  };

  // If the array is not shared and is_empty() says so under the lock, no slot is looked for. Every
  // operation then does nothing, until hold_again() is called.
  RangeLock(RadixArray& array, Range range, auto is_empty) : array_(array) {
    if (kSanitized) checker::locking(array.lock_class_);
    holds_root_ = !array.shared_.load(relaxed) && lock_root();
    if (holds_root_ && is_empty()) return;
    if (range.size() > 1 || !hold_key(range.first)) hold_runs(range);
  }
  void hold_again(Range range) {
    run_count_ = 0;
    hold_runs(range);
  }
  ~RangeLock() {
    if (kSanitized) checker::unlocking(array_.lock_class_);
    if (holds_root_) {
      array_.root_.locked.store(false, release);
    } else if (leaf_.slot_) {
      leaf_.slot_->unlock();
    } else {
      unlock_runs();
    }
  }

  void for_each_run(Range range, auto visit) const {
    for (const Run& run : runs()) {
      if (range.first < run.end && run.first.key < range.end) visit(run.within(range));
    }
  }

  // Calls visit(place) for each locked slot that overlaps the range. Most locks are on one slot of
  // a leaf, for which the visit is compiled apart, in line.
  void for_each_held(Range range, auto visit) const {
    if (!leaf_.slot_) return for_each_in_runs(range, visit);
    if (!range.empty()) visit(held_leaf(range.first));
  }
  // Returns use(place), of the locked slot that holds the key.
  auto with_held(u64 key, auto use) const {
    if (leaf_.slot_) return use(held_leaf(key));
    return use(holder_of(key));
  }

  // The slots of a place's child that overlap the range.
  static Run children(Place place, Range range) {
    return Run{place.below(place.child(), 0), place.keys().end}.within(range);
  }
  // The same, once their holders have left.
  Run enter(Place place, Range range) const {
    Run run = children(place, range);
    if (run.first.key < run.end) await_unlocked(run.first.slot, run.count());
    return run;
  }
  void await_unlocked(const Slot* first, u64 count) const {
    if (holds_root_) return;
    for (const Slot& slot : std::span(first, count)) slot.await_unlocked();
  }
  // Calls visit(Place) for those that have been touched, once their holders have left.
  static void for_each_touched(Place place, Range range, auto visit) {
    Node* node = place.child();
    for (unsigned index : SetBits(place.slot->touched.load() & children(place, range).mask())) {
      node->slots[index].await_unlocked();
      visit(place.below(node, index));
    }
  }

  // The locked slot that holds the key, or one with a null `slot`.
  Place held_place(u64 key) const {
    for (const Run& run : runs()) {
      if (run.first.key <= key && key < run.end) return run.within({key, key + 1}).first;
    }
    return {};
  }

  // The same for a key that is locked.
  Place holder_of(u64 key) const {
    Place place = held_place(key);
    if (!place.slot) __builtin_unreachable();
    return place;
  }

  void touch(Slot& slot, u64 mask) {
    u64 touched = slot.touched.load();
    if (!(~touched & mask)) return;
    holds_root_ ? slot.touched.store(touched | mask, relaxed) : void(slot.touched.fetch_or(mask));
  }

  void touch(Place place) {
    if (place.slot != &array_.root_)
      touch(*place.parent, u64{1} << index_of(place.key, place.shift));
  }

  // Then the array is not shared, and no other slot is ever locked.
  bool holds_root() const { return holds_root_; }

  RadixArray& array_;
  Entry leaf_;  // what is held, if that is one slot of a leaf; otherwise there are runs

 private:
  // Those that this core holds.
  std::span<const Run> runs() const { return {runs_, run_count_}; }

  LeafPlace held_leaf(u64 key) const { return {{leaf_.slot_, leaf_.parent_, key, 0}}; }

  [[gnu::noinline, gnu::flatten]] void for_each_in_runs(Range range, auto visit) const {
    for_each_run(range, [&](Run run) {
      for (Place place = run.first; place.key < run.end; place.advance()) visit(place);
    });
  }

  // Returns false if the array has become shared.
  bool lock_root() {
    Slot& root = array_.root_;
    if (array_.reserved_end_.load(relaxed) || root.locked.exchange(true)) [[unlikely]]
      contend_for_root();
    if (!array_.shared_.load(relaxed)) [[likely]]
      return true;
    root.locked.store(false, release);
    return false;
  }

  // It is only a hint: the slots' own locks keep holders apart.
  bool is_reserved(Range range) const {
    return range.first < array_.reserved_end_.load(relaxed) &&
           array_.reserved_first_.load(relaxed) < range.end;
  }
  void reserve(Range range) {
    array_.reserved_first_.store(range.first, relaxed);
    array_.reserved_end_.store(range.end, relaxed);
  }

  // Returns when attempt() has succeeded. rivals() gives the keys whose lockers can make it fail.
  void contend(Range range, auto attempt, auto rivals) {
    constexpr unsigned kPatience = 3;
    for (unsigned tries = 0; tries < kPatience && !is_reserved(range); tries++) {
      if (attempt()) return;
    }
    Holding first(array_.queue_);
    do {
      reserve(rivals());
    } while (!attempt());
    reserve({});
  }

  [[gnu::cold, gnu::noinline]] void contend_for_root() {
    auto attempt = [&root = array_.root_] {
      wait_a_while(root);
      return !root.locked.load(relaxed) && !root.locked.exchange(true);
    };
    contend(array_.keys(), attempt, [this] { return array_.keys(); });
  }

  // A slot at either end may stand for more keys than the range has.
  [[gnu::cold, gnu::noinline]] void contend_for(Range range) {
    auto attempt = [&] { return try_lock(range) || (unlock_runs(), false); };
    unlock_runs();
    contend(range, attempt, [&] {
      return array_.descend(range.first).keys().hull(array_.descend(range.end - 1).keys());
    });
  }

  // The short way, for one key. In a shared array it needs a slot of its own, and gives up at any
  // obstacle.
  bool hold_key(u64 key) {
    Place place = array_.descend(key);
    if (place.shift > 0) [[unlikely]] {
      if (holds_root_) hold_spanning(place);
      return holds_root_;
    }
    if (holds_root_) {
      touch(place);
    } else if (is_reserved({key, key + 1}) || place.slot->locked.exchange(true)) {
      return false;
    } else if (array_.template descend<true>(key).slot != place.slot) {
      place.slot->locked.store(false, release);
      return false;
    }
    leaf_ = {place.slot, place.parent};
    return true;
  }

  // The root gives every slot to its holder, who starts from the lowest that spans the range.
  [[gnu::noinline, gnu::flatten]] void hold_runs(Range range) {
    if (!holds_root_) {
      if (is_reserved(range) || !try_lock(range)) contend_for(range);
      return;
    }
    unsigned differing = std::bit_width(range.first ^ (range.end - 1));
    hold_spanning(array_.descend(range.first, differing + kLevelBits - 1));
  }

  void hold_spanning(Place place) {
    touch(place);
    runs_[run_count_++] = {place, place.keys().end};
  }

  // Takes one run after another from the left: the largest slots that start at the next key and
  // fit the range, or else a childless slot that overhangs it.
  bool try_lock(Range range) {
    for (u64 key = range.first; key < range.end;) {
      // A subtree that folds and unfolds under this loop can make it take more runs than fit.
      if (run_count_ == std::size(runs_)) return false;
      unsigned fitting =
          std::min<unsigned>(std::countr_zero(key), std::bit_width(range.end - key) - 1);
      Place place = array_.descend(key, fitting);
      if (place.key < key && run_count_ > 0) return false;  // it has folded over an earlier run

      u64 count = 1;
      if (place.slot != &array_.root_) {
        unsigned index = index_of(key, place.shift);
        if (place.shift <= fitting) {
          count = std::min<u64>((range.end - key) >> place.shift, kFanOut - index);
        }
        touch(*place.parent, bits_between(index, index + count));
      }
      for (Slot& slot : std::span(place.slot, count)) {
        if (!slot.locked.exchange(true)) [[likely]]
          continue;
        release_slots(place.slot, &slot - place.slot);
        return back_off(slot);
      }
      key = place.key + (count << place.shift);
      runs_[run_count_++] = {place, key};
    }
    for (const Run& run : runs()) {
      Slot* found = array_.template descend<true>(run.first.key, run.first.shift).slot;
      if (found != run.first.slot) return back_off(*found);
    }
    return true;
  }

  // Waiting with locks held could deadlock: the obstacle's holder may also hold an ancestor of
  // theirs, and so wait for them.
  [[gnu::cold, gnu::noinline]] bool back_off(const Slot& obstacle) {
    unlock_runs();
    wait_a_while(obstacle);
    return false;
  }

  // Not until it is seen free, since its holder may always take it again first.
  static void wait_a_while(const Slot& slot) {
    unsigned spins_left = 64;
    spin_while([&] { return slot.locked.load() && spins_left-- > 0; });
  }

  static void release_slots(Slot* first, u64 count) {
    for (Slot& slot : std::span(first, count)) slot.unlock();
  }

  [[gnu::noinline]] void unlock_runs() {
    for (const Run& run : runs()) release_slots(run.first.slot, run.count());
    run_count_ = 0;
  }

  bool holds_root_;
  size_t run_count_ = 0;
  Run runs_[2 * kMaxHeight];
};
