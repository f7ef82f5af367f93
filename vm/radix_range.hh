// A locked range of a radix array, and all that can be done to one. radix_array.hh explains the
// structure and the locking protocol.
#pragma once

#include "vm/radix_array.hh"

template <class Value>
class RadixArray<Value>::Locked : Pinned {
 public:
  // The range is not empty. Every range given to the methods below lies within it.
  Locked(RadixArray& array, Range range) : array_(array) {
    if (kSanitized) checker::locking(array.lock_class_);
    while (!try_lock(range)) unlock();
  }
  ~Locked() {
    if (kSanitized) checker::unlocking(array_.lock_class_);
    unlock();
  }

  // Calls visit(Range, Value) in ascending order for runs of present values. Neighbouring runs
  // may have equal values.
  void for_each(Range range, auto visit) const {
    for_each_held(range, [&](Place place) { walk(place, range, visit); });
  }

  Value get(u64 key) const { return get_run(key).value; }
  // With the keys of its slot, all of which are locked even if they were not asked for.
  Peeked get_run(u64 key) const {
    Place place = held_place(key);
    while (Node* node = place.slot->child.load(relaxed)) {
      place = place.below(node, index_of(key, place.shift - kLevelBits));
      place.slot->await_unlocked();
    }
    return {place.value(), place.keys()};
  }

  // Makes the ends of the range fall between slots, as fill() and update() require. It changes
  // no value, and it is the only step that can fail.
  Result<> carve(Range range, Use use = Use::kProgram) {
    TRY(split_at(range.first, use));
    return split_at(range.end, use);
  }

  void fill(Range range, Value value) {
    for_each_held(range, [&](Place place) {
      rewrite<true>(place, range, [&](Range, Value) { return value; });
    });
  }

  // Replaces each value, present or not, with change(Range, Value).
  void update(Range range, auto change) {
    for_each_held(range, [&](Place place) { rewrite<false>(place, range, change); });
  }

  // One key's slot, expanded for the purpose: the quick way to read a value and replace it.
  class Entry {
   public:
    Value get() const { return slot_->value(*parent_); }
    void set(Value value) { slot_->set(value); }

    Slot* slot_ = nullptr;
    const Slot* parent_ = nullptr;
  };
  Result<Entry> entry(u64 key, Use use = Use::kProgram) {
    Place place = held_place(key);
    if (place.shift > 0) place = TRY(expand(place, key, 0, use));
    return Entry{place.slot, place.parent};
  }

  // Calls visit(Entry) for each childless slot within the range that has been written.
  void for_each_entry(Range range, auto visit) {
    for_each_held(range, [&](Place place) {
      descend_all(place, range, [&](Place reached) {
        if (reached.slot->written.load(relaxed) && !reached.slot->child.load(relaxed) &&
            range.covers(reached.keys())) {
          visit(Entry{reached.slot, reached.parent});
        }
      });
    });
  }

  // With the whole array locked, prepares for several cores to use neighbouring keys. From now on
  // even their first use of a leaf's slot writes no other line; traversals cost more.
  void share() {
    array_.shared_.store(true, relaxed);
    descend_all(runs_[0].first, array_.keys(), [](Place place) {
      if (place.shift == kLevelBits && place.slot->child.load(relaxed)) place.slot->touch(~u64{0});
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
  Result<size_t> copy_to(RadixArray& copy, auto translate) const {
    size_t nodes = 0;
    TRY(copy_slot(array_.root_, array_.root_shift_, copy.root_, nodes, translate));
    return nodes;
  }

 private:
  // A slot, and where it is.
  struct Place {
    Slot* slot;
    Slot* parent;
    u64 key;
    unsigned shift;

    Range keys() const { return {key, key + (u64{1} << shift)}; }
    Value value() const { return slot->value(*parent); }
    Place below(Node* node, unsigned index) const {
      unsigned lower = shift - kLevelBits;
      return {&node->slots[index], slot, key + (u64{index} << lower), lower};
    }
    // The child's slots that overlap the range.
    u64 mask_below(Range range) const {
      Range part = range & keys();
      unsigned lower = shift - kLevelBits;
      return (u64{2} << index_of(part.end - 1, lower)) - (u64{1} << index_of(part.first, lower));
    }
  };

  // Neighbouring slots that this core has locked.
  struct Run {
    Place first;
    unsigned count;

    Place operator[](u64 i) const {
      return {first.slot + i, first.parent, first.key + (i << first.shift), first.shift};
    }
  };

  std::span<const Run> runs() const { return {runs_, run_count_}; }

  // Takes one run after another from the left: the largest slots that start at the next key and
  // fit the range, or else a childless slot that overhangs it.
  bool try_lock(Range range) {
    for (u64 key = range.first; key < range.end;) {
      // A subtree that folds and unfolds under this loop can make it take more runs than fit.
      if (run_count_ == std::size(runs_)) return false;
      unsigned fitting =
          std::min<unsigned>(std::countr_zero(key), std::bit_width(range.end - key) - 1);
      Place place = descend<false>(key, fitting);
      if (place.key < key && run_count_ > 0) return false;  // it has folded over an earlier run

      unsigned count = 1;
      if (place.slot != &array_.root_) {
        unsigned index = index_of(key, place.shift);
        if (place.shift <= fitting) {
          count = std::min<u64>((range.end - key) >> place.shift, kFanOut - index);
        }
        place.parent->touch((~u64{0} >> (kFanOut - count)) << index);
      }
      Run& run = runs_[run_count_++] = {place, 0};
      for (; run.count < count; run.count++) {
        if (place.slot[run.count].locked.exchange(true)) return back_off(place.slot[run.count]);
      }
      key = place.key + (u64{count} << place.shift);
    }
    for (const Run& run : runs()) {
      Place found = descend<true>(run.first.key, run.first.shift);
      if (found.slot != run.first.slot) return back_off(*found.slot);
    }
    return true;
  }

  // Waiting with locks held could deadlock: the obstacle's holder may also hold an ancestor of
  // theirs, and so wait for them.
  [[gnu::cold]] bool back_off(const Slot& obstacle) {
    unlock();
    obstacle.await_unlocked();
    return false;
  }

  void unlock() {
    for (const Run& run : runs()) {
      for (Slot& slot : std::span(run.first.slot, run.count)) slot.locked.store(false, release);
    }
    run_count_ = 0;
  }

  // Goes down towards `key`, as far as a slot of at most 2^shift keys.
  template <bool kStopAtLocks>
  Place descend(u64 key, unsigned shift) const {
    Slot* parent = &array_.root_;
    Slot* slot = parent;
    unsigned level = array_.root_shift_;
    while (level > shift && !(kStopAtLocks && slot->locked.load())) {
      Node* node = slot->child.load();
      if (!node) break;
      level -= kLevelBits;
      parent = std::exchange(slot, &node->slots[index_of(key, level)]);
    }
    return {slot, parent, key >> level << level, level};
  }

  void for_each_held(Range range, auto visit) const {
    for (const Run& run : runs()) {
      Range part = range & Range{run.first.key, run[run.count].key};
      if (part.empty()) continue;
      u64 i = (part.first - run.first.key) >> run.first.shift;
      for (Place place = run[i]; place.key < part.end; place = run[++i]) visit(place);
    }
  }

  // The locked slot that holds the key, or one with a null `slot`.
  Place held_place(u64 key) const {
    for (const Run& run : runs()) {
      u64 i = (key - run.first.key) >> run.first.shift;
      if (i < run.count) return run[i];
    }
    return {};
  }

  // Goes down to the slot of at most 2^shift keys that holds `key`, making nodes on the way.
  Result<Place> expand(Place place, u64 key, unsigned shift, Use use) {
    while (place.shift > shift) {
      Node* node = place.slot->child.load(relaxed);
      if (!node) node = TRY(add_node(place, use));
      unsigned index = index_of(key, place.shift - kLevelBits);
      place.slot->touch(u64{1} << index);
      place = place.below(node, index);
      place.slot->await_unlocked();
    }
    return place;
  }

  [[gnu::noinline]] Result<Node*> add_node(Place place, Use use) {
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

  Result<> split_at(u64 key, Use use) {
    Place place = held_place(key);
    if (place.slot && place.key != key) TRY(expand(place, key, std::countr_zero(key), use));
    return {};
  }

  // Calls visit(Place) for the slot and for each touched one beneath it, children first.
  static void descend_all(Place place, Range range, const auto& visit) {
    if (Node* node = place.slot->child.load(relaxed)) {
      for (unsigned index : SetBits(place.slot->touched.load() & place.mask_below(range))) {
        node->slots[index].await_unlocked();
        descend_all(place.below(node, index), range, visit);
      }
    }
    visit(place);
  }

  static void walk(Place place, Range range, auto& visit) {
    if (Node* node = place.slot->child.load(relaxed)) return walk_node(place, node, range, visit);
    if (Value value = place.value(); !absent(value)) visit(place.keys() & range, value);
  }

  [[gnu::noinline]] static void walk_node(Place place, Node* node, Range range, auto& visit) {
    Value inherited = place.value();
    Range rest = place.keys() & range;
    for (unsigned index : SetBits(place.slot->touched.load() & place.mask_below(range))) {
      Place below = place.below(node, index);
      if (!absent(inherited) && rest.first < below.key)
        visit(Range{rest.first, below.key}, inherited);
      below.slot->await_unlocked();
      walk(below, range, visit);
      rest.first = below.keys().end;
    }
    if (!absent(inherited) && !rest.empty()) visit(rest, inherited);
  }

  template <bool kFold>
  void rewrite(Place place, Range range, const auto& change) {
    Node* node = place.slot->child.load(relaxed);
    if (!node) {
      ASSERT(range.covers(place.keys()));
      place.slot->set(change(place.keys(), place.value()));
    } else if (kFold && range.covers(place.keys())) {
      fold(*place.slot, change(place.keys(), Value()));
    } else {
      rewrite_node<kFold>(place, node, range, change);
    }
  }

  template <bool kFold>
  [[gnu::noinline]] void rewrite_node(Place place, Node* node, Range range, const auto& change) {
    u64 mask = place.mask_below(range);
    place.slot->touch(mask);
    for (unsigned index : SetBits(mask)) {
      node->slots[index].await_unlocked();
      rewrite<kFold>(place.below(node, index), range, change);
    }
  }

  void fold(Slot& slot, Value value) {
    drop_subtree(slot);
    slot.set(value);
    slot.child.store(nullptr, release);
  }

  void drop_subtree(Slot& slot) {
    Node* node = slot.child.load(relaxed);
    for (unsigned index : SetBits(slot.touched.load())) {
      node->slots[index].await_unlocked();
      if (node->slots[index].child.load(relaxed)) drop_subtree(node->slots[index]);
    }
    (::new (node->slots[0].spare) DroppedNode)->retire();
    growth_--;
  }

  size_t fold_uniform(Place place) {
    Node* node = place.slot->child.load(relaxed);
    if (!node) return 0;
    size_t nodes = 0;
    for (unsigned index : SetBits(place.slot->touched.load())) {
      node->slots[index].await_unlocked();
      nodes += fold_uniform(place.below(node, index));
    }
    auto words_in = [&](const Slot& slot) { return std::bit_cast<Words>(slot.value(*place.slot)); };
    auto differs = [&](const Slot& slot) { return words_in(slot) != words_in(node->slots[0]); };
    if (nodes > 0 || std::ranges::any_of(node->slots, differs)) return nodes + 1;
    fold(*place.slot, node->slots[0].value(*place.slot));
    return 0;
  }

  [[gnu::always_inline]] static Result<> copy_slot(const Slot& from, unsigned shift, Slot& to,
                                                   size_t& nodes, auto& translate) {
    u64 keys = from.child.load(relaxed) ? TRY(copy_node(from, shift, to, nodes, translate))
                                        : u64{1} << shift;
    Value value = from.own_value();
    to.set(keys == 0 || absent(value) ? Value() : TRY(translate(value, keys)));
    return {};
  }

  // Returns how many keys inherit the slot's own value.
  [[gnu::noinline]] static Result<u64> copy_node(const Slot& from, unsigned shift, Slot& to,
                                                 size_t& nodes, auto& translate) {
    const Node* node = from.child.load(relaxed);
    Node* copy = TRY(allocate_node(Use::kProgram));
    u64 touched = from.touched.load();
    nodes++;
    to.written.store(true, relaxed);
    to.child.store(copy, relaxed);
    to.touched.store(touched, relaxed);

    u64 heirs = kFanOut;
    for (unsigned index : SetBits(touched)) {
      const Slot& below = node->slots[index];
      below.await_unlocked();
      if (below.written.load(relaxed)) {
        TRY(copy_slot(below, shift - kLevelBits, copy->slots[index], nodes, translate));
        heirs--;
      } else {
        to.touched.store(to.touched.load(relaxed) & ~(u64{1} << index), relaxed);
      }
    }
    return heirs << (shift - kLevelBits);
  }

  RadixArray& array_;
  i64 growth_ = 0;
  size_t run_count_ = 0;
  Run runs_[2 * kMaxHeight];
};
