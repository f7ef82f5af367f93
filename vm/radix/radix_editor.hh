// Changing a locked range of a radix array, which expands and folds its slots. radix_range.hh has
// the outline.
#pragma once

#include "vm/radix/radix_reader.hh"

template <class Value>
class RadixArray<Value>::RangeEditor : public RangeReader {
 public:
  using typename RangeReader::Entry;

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
    return with_held(key, [&](Place held) -> Result<Entry> {
      Place place = TRY(expand(held, key, 0, use));
      return Entry{place.slot, place.parent};
    });
  }

  // Folds each subtree that overlaps the range, if its values are all the same and it is locked.
  // Returns how many of their nodes remain.
  size_t collapse(Range range) {
    size_t nodes = 0;
    for_each_held(range, [&](Place place) { nodes += fold_uniform(place, range); });
    return nodes;
  }

  // Marks every slot of the range's leaves as touched, so that even its first use writes no other
  // line. Traversals then cost more.
  void prepare_to_share(Range range) {
    for_each_held(range, [&](Place place) { touch_leaves(place, range); });
  }
  // With the whole array locked, lets several cores use it at once. New leaves are born prepared.
  void share_as_prepared() { array_.shared_.store(true, relaxed); }
  void share() {
    prepare_to_share(array_.keys());
    share_as_prepared();
  }

  // Nodes made under this lock, less those dropped.
  i64 growth() const { return growth_; }

 protected:
  using RangeReader::array_, RangeReader::leaf_, RangeReader::children, RangeReader::touch;
  using RangeReader::for_each_held, RangeReader::for_each_touched;
  using RangeReader::held_place, RangeReader::with_held;
  using RangeReader::RangeReader;
  using typename RangeReader::Run;

  // Goes down to the slot of at most 2^shift keys that holds `key`, making nodes on the way.
  Result<Place> expand(Place place, u64 key, unsigned shift, Use use) {
    while (place.shift > shift) {
      Node* node = place.child();
      if (!node) node = TRY(add_node(place, use));
      unsigned index = index_of(key, place.shift - kLevelBits);
      touch(*place.slot, u64{1} << index);
      place = place.below(node, index);
      place.slot->await_unlocked();
    }
    return place;
  }

  i64 growth_ = 0;

 private:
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

  // With kFold, `change` gives one value whatever it is asked.
  template <bool kFold>
  void rewrite_range(Range range, auto change) {
    for_each_held(range,
                  [=, this](auto place) { this->template rewrite<kFold>(place, range, change); });
  }

  template <bool kFold>
  void rewrite(auto place, Range range, const auto& change) {
    if (place.child()) return rewrite_node<kFold>(place, range, change);
    ASSERT(range.covers(place.keys()));
    place.slot->set(change(place.keys(), kFold ? Value() : place.value()));
  }

  template <bool kFold>
  [[gnu::noinline, gnu::flatten]] void rewrite_node(Place place, Range range, auto change) {
    if (kFold && range.covers(place.keys()))
      return fold(*place.slot, change(place.keys(), Value()));
    Run run = children(place, range);
    touch(*place.slot, run.mask());
    for (Place below = run.first; below.key < run.end; below.advance()) {
      below.slot->await_unlocked();
      rewrite<kFold>(below, range, change);
    }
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

  [[gnu::noinline]] size_t fold_uniform(Place place, Range range) {
    Node* node = place.child();
    if (!node) return 0;
    size_t nodes = 0;
    for_each_touched(place, range, [&](Place below) { nodes += fold_uniform(below, range); });
    auto differs = [&](const Slot& slot) {
      slot.await_unlocked();
      return slot.child.load(relaxed) ||
             !same(slot.bits(*place.slot), node->slots[0].bits(*place.slot));
    };
    if (nodes > 0 || std::ranges::any_of(node->slots, differs)) return nodes + 1;
    fold(*place.slot, node->slots[0].value(*place.slot));
    return 0;
  }

  void touch_leaves(Place place, Range range) {
    if (!place.child()) return;
    if (place.shift == kLevelBits) return touch(*place.slot, ~u64{0});
    for_each_touched(place, range, [&](Place below) { touch_leaves(below, range); });
  }
};
