// Reading a locked range of a radix array. radix_range.hh has the outline.
#pragma once

#include "vm/radix/radix_lock.hh"

template <class Value>
class RadixArray<Value>::RangeReader : public RangeLock {
 public:
  using typename RangeLock::Entry;

  // Calls visit(Range, Value) in ascending order for runs of present values. Runs in different
  // nodes are not merged.
  void for_each(Range range, auto visit) const {
    walk_range<true>(range, [=](Run run) {
      if (Words bits = run.first.slot->bits(*run.first.parent); !Bits::absent(bits))
        visit(keys_of(run) & range, Bits::to_value(bits));
    });
  }
  // The same for series, with their common bits. It first calls visit_own(Value) for each of the
  // series's values that has more.
  void for_each_series(Range range, auto visit, auto visit_own) const {
    walk_range<false>(range, [=](Run run) {
      Words bits = Bits::common(run.first.slot->bits(*run.first.parent));
      if (Bits::absent(bits)) return;
      if (run.first.slot->written.load(relaxed))
        visit_own_bits(run.first.slot, run.first.slot + run.count(), visit_own);
      visit(keys_of(run) & range, Bits::to_value(bits));
    });
  }
  void for_each_series(Range range, auto visit) const {
    walk_range<false>(range, [=](Run run) {
      if (Words bits = Bits::common(run.first.slot->bits(*run.first.parent)); !Bits::absent(bits))
        visit(keys_of(run) & range, Bits::to_value(bits));
    });
  }

  Value get(u64 key) const { return get_run(key).value; }
  // With the keys of its slot, all of which are locked even if they were not asked for.
  Peeked get_run(u64 key) const {
    return with_held(key, [key](auto held) -> Peeked {
      Place place = held;
      for (Node* node = held.child(); node; node = place.child()) {
        place = place.below(node, index_of(key, place.shift - kLevelBits));
        place.slot->await_unlocked();
      }
      return {place.value(), place.keys()};
    });
  }

  // Calls visit(Entry) for each childless slot within the range that has been written.
  void for_each_entry(Range range, auto visit) {
    for_each_held(range, [=](auto place) { visit_entries(place, range, visit); });
  }

  // Where a step of work on the range should end, if it is to visit about so many slots. That is
  // the range's end, or else the end of a node that lies wholly within the range.
  u64 end_of_step(Range range, i64 slots) const {
    Step step = {range, slots};
    for_each_held(range, [&step](Place place) { measure(place, step); });
    return step.range.end;
  }

  // Whether every value in the range, present or not, passes a test for one class of an
  // equivalence on common bits, which is always the same. Whole subtrees remember that they were
  // uniform, so asking again costs only as much as the range's ends do. There is no answer if that
  // would take more than so many new nodes, and the next call then gets further.
  std::optional<bool> is_uniform(Range range, auto is_alike, i64 nodes) {
    bool uniform = true;
    for_each_held(range, [&, range, is_alike](auto place) {
      uniform = uniform && all_alike(place, range, is_alike, nodes);
    });
    return nodes < 0 ? std::nullopt : std::optional(uniform);
  }
  // Call it before changing the class of the range's values, which must all change alike.
  void forget_uniformity(Range range) {
    if (array_.has_uniform_slots_.load(relaxed)) [[unlikely]]
      clear_uniform_slots(range);
  }

 protected:
  using RangeLock::array_, RangeLock::leaf_, RangeLock::children, RangeLock::for_each_touched;
  using RangeLock::enter;
  using RangeLock::for_each_held, RangeLock::for_each_run, RangeLock::with_held;
  using RangeLock::RangeLock;
  using typename RangeLock::Run;

  // Calls visit(Run) in ascending order for each series of childless slots, present or not.
  template <bool kExact>
  void walk_range(Range range, auto visit) const {
    if (!leaf_.slot_) return walk_held<kExact>(range, visit);
    if (!range.empty()) visit(Run{{leaf_.slot_, leaf_.parent_, range.first, 0}, range.first + 1});
  }

  void mark_uniform(Slot& slot) {
    slot.uniform.store(true, relaxed);
    if (!array_.has_uniform_slots_.load(relaxed)) array_.has_uniform_slots_.store(true, relaxed);
  }

  static Range keys_of(Run run) { return {run.first.key, run.end}; }

  // Of the run's slots from this childless one on.
  template <bool kExact = false>
  static u64 series_length(Place place, const Slot* limit) {
    return end_of_series<kExact>(place.slot, limit, place.shift) - place.slot;
  }

 private:
  template <bool kExact>
  void walk(Run run, Range range, const auto& visit) const {
    if (run.first.key >= run.end) return;
    const Slot* limit = run.first.slot + run.count();
    for (Place place = run.first; place.slot != limit;) {
      Place first = place;
      if (place.child()) {
        place.advance();
        walk_node<kExact>(first, range, visit);
      } else {
        place.advance(series_length<kExact>(place, limit));
        visit(Run{first, place.key});
      }
    }
  }

  template <bool kExact>
  [[gnu::noinline, gnu::flatten]] void walk_held(Range range, auto visit) const {
    for_each_run(range, [&](Run run) { walk<kExact>(run, range, visit); });
  }

  template <bool kExact>
  [[gnu::noinline, gnu::flatten]] void walk_node(Place place, Range range, auto visit) const {
    walk<kExact>(enter(place, range), range, visit);
  }

  static void visit_entries(auto place, Range range, const auto& visit) {
    if (place.child()) return visit_entries_below(place, range, visit);
    if (place.slot->written.load(relaxed) && range.covers(place.keys()))
      visit(Entry{place.slot, place.parent});
  }

  [[gnu::noinline, gnu::flatten]] static void visit_entries_below(Place place, Range range,
                                                                  auto visit) {
    for_each_touched(place, range, [&](Place below) { visit_entries(below, range, visit); });
  }

  struct Step {
    Range range;  // it is cut short when the slots run out
    i64 slots;
  };

  // It does not go into leaves. A node costs something even if it is empty.
  static void measure(Place place, Step& step) {
    constexpr int kCostOfNode = kFanOut / 4;
    if (!place.child() || step.slots <= 0) return;
    if (place.shift > kLevelBits) measure_below(place, step);
    if (step.slots <= 0 || !step.range.covers(place.keys())) return;
    step.slots -= kCostOfNode + std::popcount(place.slot->touched.load());
    if (step.slots <= 0) step.range.end = place.keys().end;
  }

  [[gnu::noinline, gnu::flatten]] static void measure_below(Place place, Step& step) {
    for_each_touched(place, step.range, [&](Place below) { measure(below, step); });
  }

  bool all_alike(auto place, Range range, const auto& is_alike, i64& nodes) {
    return place.child() ? node_is_alike(place, range, is_alike, nodes) : is_alike(place.value());
  }

  [[gnu::noinline, gnu::flatten]] bool node_is_alike(Place place, Range range, auto is_alike,
                                                     i64& nodes) {
    // An editor that is still at work below clears the mark before it changes anything.
    bool is_known = place.slot->uniform.load(relaxed);
    Run run = children(place, range);
    if (is_known) run.end = run.first.key + 1;
    const Slot* limit = run.first.slot + run.count();
    this->await_unlocked(run.first.slot, run.count());
    for (Place below = run.first; below.slot != limit;) {
      if (!all_alike(below, range, is_alike, nodes)) return false;
      below.advance(below.child() ? 1 : series_length(below, limit));
    }
    if (is_known) return true;
    if (!range.covers(place.keys())) return true;
    mark_uniform(*place.slot);
    return --nodes >= 0;
  }

  // Only a subtree that holds an end of the range can change in part.
  [[gnu::noinline]] void clear_uniform_slots(Range range) {
    for (u64 key : {range.first, range.end - 1}) {
      Slot* slot = &array_.root_;
      for (unsigned shift = array_.root_shift_; Node* node = slot->child.load();
           shift -= kLevelBits) {
        if (slot->uniform.load(relaxed)) slot->uniform.store(false, relaxed);
        slot = &node->slots[index_of(key, shift - kLevelBits)];
      }
    }
  }
};
