// All that can be done to a locked range of a radix array. radix_array.hh explains the structure.
#pragma once

#include "vm/radix/radix_lock.hh"

template <class Value>
class RadixArray<Value>::Locked : RangeLock {
  using RangeLock::array_, RangeLock::leaf_, RangeLock::bits_between, RangeLock::touch;
  using RangeLock::for_each_held, RangeLock::for_each_run, RangeLock::held_place;
  using typename RangeLock::Run;

 public:
  using typename RangeLock::Entry;

  // The range is not empty. Every range given to the methods below lies within it.
  Locked(RadixArray& array, Range range) : RangeLock(array, range) {}

  // Calls visit(Range, Value) in ascending order for runs of present values. Runs in different
  // nodes are not merged.
  void for_each(Range range, auto visit) const {
    if (!leaf_.slot_) return walk_held(range, visit);
    Words bits = leaf_.slot_->bits(*leaf_.parent_);
    if (!absent(bits) && !range.empty()) visit(range, std::bit_cast<Value>(bits));
  }

  Value get(u64 key) const { return get_run(key).value; }
  // With the keys of its slot, all of which are locked even if they were not asked for.
  Peeked get_run(u64 key) const {
    if (leaf_.slot_) return {leaf_.get(), {key, key + 1}};
    Place place = held_place(key);
    while (Node* node = place.slot->child.load(relaxed)) {
      place = place.below(node, index_of(key, place.shift - kLevelBits));
      place.slot->await_unlocked();
    }
    return {place.value(), place.keys()};
  }

  // Whether every value in the range, present or not, passes a test for one class of an
  // equivalence. Whole subtrees remember that they were uniform, so asking again costs only as much
  // as the range's ends do. The equivalence is always the same.
  bool is_uniform(Range range, auto is_alike) {
    if (leaf_.slot_) return is_alike(leaf_.get());
    bool uniform = true;
    for_each_held(range,
                  [&](Place place) { uniform = uniform && all_alike(place, range, is_alike); });
    return uniform;
  }
  // Call it before changing the class of the range's values, which must all change alike.
  void forget_uniformity(Range range) {
    if (array_.has_uniform_slots_.load(relaxed)) [[unlikely]]
      clear_uniform_slots(range);
  }

  // Makes the ends of the range fall between slots, as fill() and update() require. It changes
  // no value, and it is the only step that can fail.
  Result<> carve(Range range, Use use = Use::kProgram) {
    return leaf_.slot_ ? Result<>() : split_ends(range, use);
  }

  void fill(Range range, Value value) {
    rewrite_range<true>(range, [=](Range, Value) { return value; });
  }

  // Replaces each value, present or not, with change(Range, Value), in ascending order.
  void update(Range range, auto change) { rewrite_range<false>(range, change); }

  // One key's slot, expanded for the purpose: the quick way to read a value and replace it.
  Result<Entry> entry(u64 key, Use use = Use::kProgram) {
    if (leaf_.slot_) return leaf_;
    Place place = TRY(expand(held_place(key), key, 0, use));
    return Entry{place.slot, place.parent};
  }

  // Calls visit(Entry) for each childless slot within the range that has been written.
  void for_each_entry(Range range, auto visit) {
    if (leaf_.slot_) {
      if (leaf_.slot_->written.load(relaxed) && !range.empty()) visit(leaf_);
      return;
    }
    for_each_held(range, [&](Place place) {
      descend_all(place, range, [=](Place reached) {
        if (reached.slot->written.load(relaxed) && !reached.slot->child.load(relaxed) &&
            range.covers(reached.keys())) {
          visit(Entry{reached.slot, reached.parent});
        }
      });
    });
  }

  // Swaps what has been written in the range with what lies `distance` keys away, modulo 2^64, a
  // whole subtree at a time. It passes over any childless slot that would land out of alignment.
  // Both ranges are carved, and have been read under this lock. Failure changes no value.
  Result<> exchange(Range range, u64 distance) {
    Exchange progress = {range, distance};
    for_each_run(range, [&](Run run) { exchange_run(run, progress); });
    if (progress.range.end == range.end) return {};
    if (!progress.range.empty()) TRY(exchange(progress.range, distance));
    return Error(ENOMEM);
  }

  // With the whole array locked, prepares for several cores to use neighbouring keys. From now on
  // even their first use of a leaf's slot writes no other line; traversals cost more.
  void share() {
    array_.shared_.store(true, relaxed);
    for_each_held(array_.keys(), [&](Place root) {
      descend_all<kLevelBits>(root, array_.keys(), [&](Place place) {
        if (place.shift == kLevelBits && place.slot->child.load(relaxed))
          touch(*place.slot, ~u64{0});
      });
    });
  }

  // Nodes made under this lock, less those dropped.
  i64 growth() const { return growth_; }

  // Folds every subtree whose values are all the same. Returns how many nodes remain.
  size_t collapse(Range range) {
    size_t nodes = 0;
    for_each_held(range, [&](Place place) { nodes += fold_uniform(place); });
    return nodes;
  }

  // Copies the whole array, all of which is locked, into an empty one of the same height.
  // translate(Value, u64 keys) returns the Result<Value> that stands for so many keys in the copy.
  // After a failure the copy has only the values that were translated.
  // Returns how many nodes it has.
  Result<size_t> copy_to(RadixArray& copy, auto&& translate) const {
    size_t nodes = 0;
    if (array_.root_.child.load(relaxed)) {
      TRY(copy_node(array_.root_, array_.root_shift_, copy.root_, nodes, translate));
    } else {
      copy.root_.set(TRY(translated(array_.root_, array_.keys().end, translate)));
    }
    return nodes;
  }

 private:
  static Run children(Place place, Node* node, Range range) {
    return Run{place.below(node, 0), place.keys().end}.within(range);
  }

  bool all_alike(Place place, Range range, const auto& is_alike) {
    Node* node = place.slot->child.load(relaxed);
    return node ? node_is_alike(place, node, range, is_alike) : is_alike(place.value());
  }

  [[gnu::noinline, gnu::flatten]] bool node_is_alike(Place place, Node* node, Range range,
                                                     auto is_alike) {
    // An editor that is still at work below clears the mark before it changes anything.
    bool is_known = place.slot->uniform.load(relaxed);
    Run run = children(place, node, range);
    for (Place below = run.first; below.key < run.end; below.advance()) {
      below.slot->await_unlocked();
      if (!all_alike(below, range, is_alike)) return false;
      if (is_known) return true;
    }
    if (range.covers(place.keys())) {
      place.slot->uniform.store(true, relaxed);
      if (!array_.has_uniform_slots_.load(relaxed)) array_.has_uniform_slots_.store(true, relaxed);
    }
    return true;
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

  // Goes down to the slot of at most 2^shift keys that holds `key`, making nodes on the way.
  Result<Place> expand(Place place, u64 key, unsigned shift, Use use) {
    while (place.shift > shift) {
      Node* node = place.slot->child.load(relaxed);
      if (!node) node = TRY(add_node(place, use));
      unsigned index = index_of(key, place.shift - kLevelBits);
      touch(*place.slot, u64{1} << index);
      place = place.below(node, index);
      place.slot->await_unlocked();
    }
    return place;
  }

  [[gnu::noinline, gnu::flatten]] Result<Node*> add_node(Place place, Use use) {
    Node* node = TRY(allocate_node(use));
    growth_++;
    Value value = place.value();
    u64 touched = place.shift == kLevelBits && array_.shared_.load(relaxed) ? ~u64{0} : 0;
    auto set_part = [&](unsigned index, Value part) {
      node->slots[index].set(part);
      touched |= u64{1} << index;
    };
    if constexpr (requires { value.divide(set_part); }) value.divide(set_part);
    place.slot->set(value);
    place.slot->touched.store(touched, relaxed);
    place.slot->child.store(node, release);
    return node;
  }

  [[gnu::noinline, gnu::flatten]] Result<> split_ends(Range range, Use use) {
    for (u64 key : {range.first, range.end}) {
      Place place = held_place(key);
      if (place.slot && place.key != key) TRY(expand(place, key, std::countr_zero(key), use));
    }
    return {};
  }

  // Calls visit(Place) for the slot and for each touched one beneath it, children first, down to
  // those of 2^kShift keys.
  template <unsigned kShift = 0>
  static void descend_all(Place place, Range range, const auto& visit) {
    if (place.shift > kShift && place.slot->child.load(relaxed))
      descend_node<kShift>(place, range, visit);
    visit(place);
  }

  template <unsigned kShift>
  [[gnu::noinline, gnu::flatten]] static void descend_node(Place place, Range range, auto visit) {
    Node* node = place.slot->child.load(relaxed);
    for (unsigned index :
         SetBits(place.slot->touched.load() & children(place, node, range).mask())) {
      node->slots[index].await_unlocked();
      descend_all<kShift>(place.below(node, index), range, visit);
    }
  }

  // Neighbours with one value make one visit.
  template <bool kHeld>
  static void walk(Run run, Range range, const auto& visit) {
    Words current = {};
    u64 first = 0;
    for (Place place = run.first;; place.advance()) {
      bool done = place.key >= run.end;
      if (!done && !kHeld) place.slot->await_unlocked();
      bool has_value = !done && !place.slot->child.load(relaxed);
      if (Words bits = has_value ? place.slot->bits(*place.parent) : Words();
          !same(bits, current)) {
        if (!absent(current)) visit(Range{first, place.key} & range, std::bit_cast<Value>(current));
        current = bits;
        first = place.key;
      }
      if (done) return;
      if (!has_value) walk_node(place, range, visit);
    }
  }

  [[gnu::noinline, gnu::flatten]] void walk_held(Range range, auto visit) const {
    for_each_run(range, [&](Run run) { walk<true>(run, range, visit); });
  }

  [[gnu::noinline, gnu::flatten]] static void walk_node(Place place, Range range, auto visit) {
    walk<false>(children(place, place.slot->child.load(relaxed), range), range, visit);
  }

  // With kFold, `change` gives one value whatever it is asked.
  template <bool kFold>
  void rewrite_range(Range range, auto change) {
    if (!leaf_.slot_) return rewrite_held<kFold>(range, change);
    leaf_.set(change(range, kFold ? Value() : leaf_.get()));
  }

  template <bool kFold>
  void rewrite(Place place, Range range, const auto& change) {
    if (place.slot->child.load(relaxed)) return rewrite_node<kFold>(place, range, change);
    ASSERT(range.covers(place.keys()));
    place.slot->set(change(place.keys(), kFold ? Value() : place.value()));
  }

  template <bool kFold>
  [[gnu::noinline, gnu::flatten]] void rewrite_held(Range range, auto change) {
    for_each_held(range, [&](Place place) { rewrite<kFold>(place, range, change); });
  }

  template <bool kFold>
  [[gnu::noinline, gnu::flatten]] void rewrite_node(Place place, Range range, auto change) {
    if (kFold && range.covers(place.keys()))
      return fold(*place.slot, change(place.keys(), Value()));
    Run run = children(place, place.slot->child.load(relaxed), range);
    touch(*place.slot, run.mask());
    for (Place below = run.first; below.key < run.end; below.advance()) {
      below.slot->await_unlocked();
      rewrite<kFold>(below, range, change);
    }
  }

  struct Exchange {
    Range range;  // a failure cuts it short
    u64 distance;
  };

  [[gnu::noinline, gnu::flatten]] void exchange_run(Run run, Exchange& progress) {
    Place twin = {};
    for (Place place = run.first; place.key < std::min(run.end, progress.range.end);
         place.advance()) {
      if (!place.slot->written.load(relaxed)) continue;
      if (progress.distance % place.size() || !progress.range.covers(place.keys())) {
        if (Node* node = place.slot->child.load(relaxed))
          exchange_run(children(place, node, progress.range), progress);
        continue;
      }
      u64 key = place.key + progress.distance;
      if (twin.slot && twin.key == key && index_of(key, place.shift) > 0) {
        touch(twin);
      } else if (Result<Place> found = expand(held_place(key), key, place.shift, Use::kProgram)) {
        twin = *found;
      } else {
        progress.range.end = place.key;
        return;
      }
      swap(place, twin);
      twin.advance();
    }
  }

  static void swap(Place one, Place other) {
    Value value = one.value();
    Node* child = one.slot->child.load(relaxed);
    u64 touched = one.slot->touched.load(relaxed);
    one.slot->set(other.value());
    one.slot->touched.store(other.slot->touched.load(relaxed), relaxed);
    one.slot->child.store(other.slot->child.load(relaxed), release);
    other.slot->set(value);
    other.slot->touched.store(touched, relaxed);
    other.slot->child.store(child, release);
    one.slot->uniform.store(false, relaxed);
    other.slot->uniform.store(false, relaxed);
  }

  void fold(Slot& slot, Value value) {
    drop_subtree(slot);
    slot.set(value);
    slot.child.store(nullptr, release);
    slot.uniform.store(false, relaxed);
  }

  [[gnu::noinline]] void drop_subtree(Slot& slot) {
    Node* node = slot.child.load(relaxed);
    for (unsigned index : SetBits(slot.touched.load())) {
      node->slots[index].await_unlocked();
      if (node->slots[index].child.load(relaxed)) drop_subtree(node->slots[index]);
    }
    (::new (node->slots[0].spare) DroppedNode)->retire();
    growth_--;
  }

  [[gnu::noinline]] size_t fold_uniform(Place place) {
    Node* node = place.slot->child.load(relaxed);
    if (!node) return 0;
    size_t nodes = 0;
    for (unsigned index : SetBits(place.slot->touched.load())) {
      node->slots[index].await_unlocked();
      nodes += fold_uniform(place.below(node, index));
    }
    Words first = node->slots[0].bits(*place.slot);
    auto differs = [&](const Slot& slot) { return !same(slot.bits(*place.slot), first); };
    if (nodes > 0 || std::ranges::any_of(node->slots, differs)) return nodes + 1;
    fold(*place.slot, node->slots[0].value(*place.slot));
    return 0;
  }

  static Result<Value> translated(const Slot& slot, u64 keys, auto& translate) {
    Words bits = slot.own_bits();
    if (keys == 0 || absent(bits)) return Value();
    return translate(std::bit_cast<Value>(bits), keys);
  }

  // For a slot with a child. Neighbours with one value are translated once.
  [[gnu::noinline, gnu::flatten]] static Result<> copy_node(const Slot& from, unsigned shift,
                                                            Slot& to, size_t& nodes,
                                                            auto& translate) {
    const Slot* slots = from.child.load(relaxed)->slots.data();
    Node* copy = TRY(allocate_node(Use::kProgram));
    nodes++;
    to.written.store(true, relaxed);
    to.child.store(copy, relaxed);

    shift -= kLevelBits;
    u64 heirs = kFanOut;
    for (u64 left = from.touched.load(); left;) {
      unsigned first = std::countr_zero(left), end = first + 1;
      const Slot& slot = slots[first];
      slot.await_unlocked();
      if (slot.written.load(relaxed)) {
        bool has_child = slot.child.load(relaxed);
        if (!has_child) end = end_of_run(slots, first);
        heirs -= end - first;
        to.touched.store(to.touched.load(relaxed) | bits_between(first, end), relaxed);
        if (has_child) {
          TRY(copy_node(slot, shift, copy->slots[first], nodes, translate));
        } else {
          Value value = TRY(translated(slot, u64{end - first} << shift, translate));
          for (Slot& twin : std::span(&copy->slots[first], end - first)) twin.set(value);
        }
      }
      left &= ~bits_between(0, end);
    }
    to.set(TRY(translated(from, heirs << shift, translate)));
    return {};
  }

  static unsigned end_of_run(const Slot* slots, unsigned first) {
    Words bits = slots[first].own_bits();
    const Slot* slot = slots + first + 1;
    for (; slot != slots + kFanOut; slot++) {
      slot->await_unlocked();
      if (!same(slot->own_bits(), bits) || !slot->written.load(relaxed) ||
          slot->child.load(relaxed))
        break;
    }
    return slot - slots;
  }

  i64 growth_ = 0;
};
