// A locked range of a radix array. radix_array.hh explains the structure.
//
// The lock is on the few slots that cover the range, which are said to be *held*. Every operation
// starts from those and works down. Another core may have locked a slot lower down before this
// lock was taken, so an operation waits for each slot to be free before it looks at it.
//
// A slot without a child has one value for all its keys. To give part of it another value, carve()
// first expands it, which changes no value but may fail. After that fill() and update() cannot
// fail, so a caller can do all that may fail first.
//
//   Array::Locked locked(array, range);
//   TRY(locked.carve(range));
//   locked.fill(range, value);
//
// An operation costs as much as there are nodes in its range, and its caller cannot sleep. So work
// on a large range takes the lock afresh for each step, and end_of_step() says how far to go.
//
// The class is built in layers, each on the one before:
//
//   RangeLock     radix_lock.hh     takes the lock, and finds the slots that are held
//   RangeReader   radix_reader.hh   walks the values
//   RangeEditor   radix_editor.hh   changes them, expanding and folding slots
//   Locked        this file         moves and copies whole subtrees
#pragma once

#include "vm/radix/radix_editor.hh"

template <class Value>
class RadixArray<Value>::Locked : public RangeEditor {
  using RangeEditor::children, RangeEditor::touch, RangeEditor::expand;
  using RangeEditor::for_each_held, RangeEditor::for_each_run;
  using typename RangeEditor::Run;

 public:
  // The range is not empty. Every range given to a method lies within it.
  Locked(RadixArray& array, Range range) : Locked(array, range, [] { return false; }) {}
  // For an owner that keeps its values elsewhere until it calls load(), and is_empty() until then.
  Locked(RadixArray& array, Range range, auto is_empty) : RangeEditor(array, range, is_empty) {}

  // Moves the range's values `distance` keys on, modulo 2^64, and fills it with `left`. Where the
  // distance allows, whole subtrees move. The range is uniform and carved, and does not overlap its
  // target. Both have been read under this lock. Failure changes no value.
  Result<> move(Range range, u64 distance, Value left) {
    Move move = {range, distance};
    Result<> prepared;
    for_each_run(range, [&](Run run) {
      if (prepared) prepared = move_run<false>(run, move);
    });
    TRY(prepared);
    move.target = {};
    for_each_run(range, [&](Run run) { static_cast<void>(move_run<true>(run, move)); });
    this->fill(range, left);
    return {};
  }

  // Copies the range into an array of the same height, which is not shared and has no value or node
  // within the range. copier.translate(Value, u64 keys) is given the common bits of a series, and
  // returns the Result<Value> that stands for them in the copy. If copier.keeps_own_bits() of that,
  // each value that has any takes them along, and is shown to copier.share(). After a failure the
  // copy has only the values that were translated.
  Result<> copy_to(Locked& copy, Range range, auto& copier) const {
    Result<> outcome;
    for_each_held(range, [&](Place place) {
      if (outcome) outcome = copy_part(place, copy, range, copier);
    });
    return outcome;
  }

  // The same for one value, which is present.
  static Result<Value> copy_value(Value value, u64 keys, auto& copier) {
    Words bits = Bits::of(value);
    Value common = TRY(translated(bits, keys, copier));
    return copier.keeps_own_bits(common) ? with_own_bits(common, bits, copier) : common;
  }

 private:
  struct Move {
    Range range;
    u64 distance;
    Place target = {};  // the slot after the last that was moved to
  };

  // The first pass makes every node that the second needs.
  template <bool kCommit>
  [[gnu::noinline, gnu::flatten]] Result<> move_run(Run run, Move& move) {
    const auto [range, distance, _] = move;
    for (Place place = run.first; place.key < run.end;) {
      u64 whole = place.key < range.first ? 0 : (run.end - place.key) >> place.shift;
      u64 key = place.key + distance;
      if (whole > 0 && distance % place.size() == 0) {
        u64 count = std::min<u64>(whole, kFanOut - index_of(key, place.shift));
        Place to = move.target;
        if (!to.slot || to.key != key || to.shift != place.shift || index_of(key, to.shift) == 0)
          to = TRY(expand(this->holder_of(key), key, place.shift, Use::kProgram));
        (move.target = to).advance(count);
        if (kCommit) move_slots(place, {to, key + (count << to.shift)}, range, distance);
        place.advance(count);
        continue;
      }
      if (!place.child() && Bits::has_parts(place.value()))
        TRY(this->add_node(place, Use::kProgram));
      if (place.child()) {
        TRY(move_run<kCommit>(children(place, range), move));
      } else if (kCommit) {
        this->fill({key, key + place.size()}, place.value());
      } else {
        TRY(this->carve({key, key + place.size()}));
      }
      place.advance();
    }
    return {};
  }

  void move_slots(Place from, Run to, Range range, u64 distance) {
    touch(*to.first.parent, to.mask());
    const u64 node_size = to.first.size() * kFanOut, node_key = round_down(to.first.key, node_size);
    if (Range{range.first + distance, range.end + distance}.covers(
            {node_key, node_key + node_size}))
      this->mark_uniform(*to.first.parent);

    Slot* source = from.slot;
    std::span targets(to.first.slot, to.count());
    if (from.shift > 0) {
      touch(*from.parent, Run{from, from.key + (targets.size() << from.shift)}.mask());
      for (Slot& target : targets) move_subtree(*source++, *from.parent, target);
      return;
    }
    if (!this->holds_root()) {
      for (Slot& target : targets) target.set(source++->value(*from.parent));
      return;
    }
    // Such slots have nothing in them but their values.
    Words inherited = from.parent->stored_bits();
    if (!Bits::same(inherited, to.first.parent->stored_bits())) {
      for (Slot& slot : std::span(source, targets.size())) {
        if (!slot.written.load(relaxed)) slot.set(Bits::to_value(inherited));
      }
      touch(*from.parent, Run{from, from.key + targets.size()}.mask());
    }
    copy_bytes(targets.data(), source, targets.size_bytes());
  }

  // The source gets the target's old nodes, for fill() to drop.
  static void move_subtree(Slot& source, const Slot& parent, Slot& target) {
    target.set(source.value(parent));
    Node *child = source.child.load(relaxed), *old = target.child.load(relaxed);
    if (!child && !old) return;
    u64 touched = source.touched.load(relaxed);
    source.set(Value());
    source.touched.store(target.touched.load(relaxed), relaxed);
    source.child.store(old, release);
    target.touched.store(touched, relaxed);
    target.child.store(child, release);
    target.uniform.store(source.uniform.load(relaxed), relaxed);
    source.uniform.store(false, relaxed);
  }

  static Value with_own_bits(Value common, Words original, auto& copier) {
    if (!Bits::has_own(original)) return common;
    copier.share(Bits::to_value(original));
    Words own = Bits::toggled(original, Bits::common(original));
    return Bits::to_value(Bits::toggled(Bits::of(common), own));
  }

  static Result<Value> translated(Words bits, u64 keys, auto& copier) {
    if (keys == 0 || Bits::absent(bits)) return Value();
    return copier.translate(Bits::to_value(Bits::common(bits)), keys);
  }

  [[gnu::noinline]] Result<> copy_part(Place from, Locked& copy, Range range, auto& copier) const {
    Range keys = from.keys() & range;
    if (!from.child()) {
      if (Bits::absent(from.slot->bits(*from.parent))) return {};
      TRY(copy.carve(keys));
      copy.fill(keys, TRY(copy_value(from.value(), keys.size(), copier)));
    } else if (keys.size() == from.size()) {
      Place to = TRY(copy.expand(copy.holder_of(from.key), from.key, from.shift, Use::kProgram));
      TRY(copy_node(*from.slot, from.shift - kLevelBits, copy, *to.slot, copier));
    } else {
      Run run = this->enter(from, range);
      for (Place below = run.first; below.key < run.end; below.advance())
        TRY(copy_part(below, copy, range, copier));
    }
    return {};
  }

  // For a slot with a child, whose own slots have 2^shift keys.
  [[gnu::noinline, gnu::flatten]] Result<> copy_node(const Slot& from, unsigned shift, Locked& copy,
                                                     Slot& to, auto& copier) const {
    Slot* slots = from.child.load(relaxed)->slots.data();
    Node* node = TRY(allocate_node(Use::kProgram));
    copy.growth_++;
    to.written.store(true, relaxed);
    to.child.store(node, relaxed);

    u64 written = 0;
    auto copy_stretch = [&](unsigned first, unsigned limit) -> Result<> {
      this->await_unlocked(slots + first, limit - first);
      for (unsigned end = 0; first < limit; first = end) {
        Slot* slot = slots + first;
        bool has_child = slot->child.load(relaxed);
        end = has_child ? first + 1 : end_of_series(slot, slots + limit, shift) - slots;
        if (!slot->written.load(relaxed)) continue;
        written |= bits_between(first, end);
        TRY(has_child ? copy_node(*slot, shift - kLevelBits, copy, node->slots[first], copier)
                      : copy_series(slot, {&node->slots[first], end - first}, shift, copier));
      }
      return {};
    };
    Result<> outcome;
    for_each_stretch(from.touched.load(), [&](unsigned first, unsigned end) {
      if (outcome) outcome = copy_stretch(first, end);
    });
    to.touched.store(written, relaxed);
    TRY(outcome);
    u64 heirs = kFanOut - std::popcount(written);
    to.set(TRY(translated(from.stored_bits(), heirs << shift, copier)));
    return {};
  }

  static Result<> copy_series(const Slot* from, std::span<Slot> to, unsigned shift, auto& copier) {
    const Value common = TRY(translated(from->stored_bits(), to.size() << shift, copier));
    if (copier.keeps_own_bits(common)) {
      for (Slot& copied : to) copied.set(with_own_bits(common, from++->stored_bits(), copier));
    } else {
      for (Slot& copied : to) copied.set(common);
    }
    return {};
  }
};
