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
    for_each_held(range, [=, this](auto place) { this->fill_slot(place, range, value); });
  }

  // Replaces the common bits of each series, present or not, with change(Range, Value), in
  // ascending order.
  void update(Range range, auto change) {
    this->template walk_range<false>(range, [=, this](Run run) {
      ASSERT(range.covers(RangeReader::keys_of(run)));
      Words old = Bits::common(run.first.slot->bits(*run.first.parent));
      Value value = change(RangeReader::keys_of(run), Bits::to_value(old));
      if (!run.first.slot->written.load(relaxed)) return fill_run(run, value);
      Words changed = Bits::toggled(old, Bits::of(value));
      for (size_t i = 0; i < changed.size(); i++) {
        if (changed[i] == 0) continue;
#pragma GCC unroll 4
        for (Slot& slot : std::span(run.first.slot, run.count()))
          slot.words[i].store(slot.words[i].load(relaxed) ^ changed[i], release);
      }
    });
  }

  // Replaces each key's value with change(Value). The keys lie within one leaf, and have been read
  // under this lock. Failure changes no value.
  Result<> change_each(Range range, Use use, auto change) {
    Entry first = TRY(entry(range.first, use));
    unsigned index = index_of(range.first, 0);
    touch(*first.parent_, bits_between(index, index + range.size()));
    for (Slot& slot : std::span(first.slot_, range.size()))
      slot.set(change(slot.value(*first.parent_)));
    return {};
  }

  // Fills an array that was locked as empty. run_at(key) gives the Peeked of a key, in nearly
  // ascending order. After a failure the array has only some of the values.
  Result<> load(Use use, auto run_at) {
    this->hold_again(array_.keys());
    auto [value, run] = run_at(0);
    if (!run.covers(array_.keys())) return load_node(this->holder_of(0), use, run_at);
    fill(array_.keys(), value);
    return {};
  }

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

  // The slots have no children.
  void fill_run(Run run, Value value) {
    touch(*run.first.parent, run.mask());
    std::span slots(run.first.slot, run.count());
    if (Bits::absent(Bits::of(value)) && Bits::absent(run.first.parent->stored_bits())) {
#pragma GCC unroll 4
      for (Slot& slot : slots) slot.unset();  // which later walks pass over sooner
    } else {
#pragma GCC unroll 4
      for (Slot& slot : slots) slot.set(value);
    }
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

  i64 growth_ = 0;

 private:
  // If one run has half of the place's keys, it is the value that the node's slots inherit.
  [[gnu::noinline]] Result<> load_node(Place place, Use use, auto& run_at) {
    Node* node = TRY(add_node(place, use));
    auto [base, first_run] = run_at(place.key);
    if (first_run.end - place.key < place.size() / 2) base = Value();
    place.slot->set(base);
    for (Place below = place.below(node, 0); below.key < place.keys().end;) {
      auto [value, run] = run_at(below.key);
      u64 whole = (std::min(run.end, place.keys().end) - below.key) >> below.shift;
      if (whole == 0) {
        touch(below);
        TRY(load_node(below, use, run_at));
      } else if (!Bits::same(Bits::of(value), Bits::of(base))) {
        fill_run({below, below.key + (whole << below.shift)}, value);
      }
      below.advance(std::max<u64>(whole, 1));
    }
    return {};
  }

  [[gnu::noinline, gnu::flatten]] Result<> split_ends(Range range, Use use) {
    for (u64 key : {range.first, range.end}) {
      Place place = held_place(key);
      if (place.slot && place.key != key) TRY(expand(place, key, std::countr_zero(key), use));
    }
    return {};
  }

  void fill_slot(auto place, Range range, Value value) {
    if (place.child()) return fill_node(place, range, value);
    ASSERT(range.covers(place.keys()));
    place.slot->set(value);
  }

  [[gnu::noinline, gnu::flatten]] void fill_node(Place place, Range range, Value value) {
    if (range.covers(place.keys())) return fold(place, value);
    Run run = this->enter(place, range);
    if (run.first.key >= run.end) return;
    if (run.first.shift == 0) return fill_run(run, value);
    touch(*place.slot, run.mask());
    for (Place below = run.first; below.key < run.end; below.advance())
      fill_slot(below, range, value);
  }

  void fold(Place place, Value value) {
    drop_subtree(place);
    place.slot->set(value);
    place.slot->child.store(nullptr, release);
    place.slot->uniform.store(false, relaxed);
  }

  [[gnu::noinline]] void drop_subtree(Place place) {
    if (place.shift > kLevelBits || !this->holds_root()) {
      Node* node = place.child();
      for (unsigned index : SetBits(place.slot->touched.load())) {
        node->slots[index].await_unlocked();
        if (node->slots[index].child.load(relaxed)) drop_subtree(place.below(node, index));
      }
    }
    (::new (place.child()->slots[0].spare) DroppedNode)->retire();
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
             !Bits::same(slot.bits(*place.slot), node->slots[0].bits(*place.slot));
    };
    if (nodes > 0 || std::ranges::any_of(node->slots, differs)) return nodes + 1;
    fold(place, node->slots[0].value(*place.slot));
    return 0;
  }

  void touch_leaves(Place place, Range range) {
    if (!place.child()) return;
    if (place.shift == kLevelBits) return touch(*place.slot, ~u64{0});
    for_each_touched(place, range, [&](Place below) { touch_leaves(below, range); });
  }
};
