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
  using RangeEditor::bits_between, RangeEditor::children, RangeEditor::touch, RangeEditor::expand;
  using RangeEditor::for_each_held, RangeEditor::for_each_run, RangeEditor::held_place;
  using typename RangeEditor::Run;

 public:
  // The range is not empty. Every range given to a method lies within it.
  Locked(RadixArray& array, Range range) : RangeEditor(array, range) {}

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

  // Copies the range into an array of the same height, which is not shared and has no value or node
  // within the range. translate(Value, u64 keys) returns the Result<Value> that stands for so many
  // keys in the copy. After a failure the copy has only the values that were translated.
  Result<> copy_to(Locked& copy, Range range, auto&& translate) const {
    Result<> outcome;
    for_each_held(range, [&](Place place) {
      if (outcome) outcome = copy.copy_part(place, range, translate);
    });
    return outcome;
  }

 private:
  struct Exchange {
    Range range;  // a failure cuts it short
    u64 distance;
  };

  [[gnu::noinline, gnu::flatten]] void exchange_run(Run run, Exchange& progress) {
    Place other = {};
    for (Place place = run.first; place.key < std::min(run.end, progress.range.end);
         place.advance()) {
      if (!place.slot->written.load(relaxed)) continue;
      if (progress.distance % place.size() || !progress.range.covers(place.keys())) {
        if (place.child()) exchange_run(children(place, progress.range), progress);
        continue;
      }
      u64 key = place.key + progress.distance;
      if (other.slot && other.key == key && index_of(key, place.shift) > 0) {
        touch(other);
      } else if (Result<Place> found = expand(held_place(key), key, place.shift, Use::kProgram)) {
        other = *found;
      } else {
        progress.range.end = place.key;
        return;
      }
      swap(place, other);
      other.advance();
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

  static Result<Value> translated(Words bits, u64 keys, auto& translate) {
    if (keys == 0 || absent(bits)) return Value();
    return translate(std::bit_cast<Value>(bits), keys);
  }

  // Takes in what another array's slot has of the range.
  [[gnu::noinline]] Result<> copy_part(Place from, Range range, auto& translate) {
    Range keys = from.keys() & range;
    if (!from.child()) {
      Words bits = from.slot->bits(*from.parent);
      if (absent(bits)) return {};
      TRY(this->carve(keys));
      this->fill(keys, TRY(translated(bits, keys.size(), translate)));
    } else if (keys.size() == from.size()) {
      Place to = TRY(expand(held_place(from.key), from.key, from.shift, Use::kProgram));
      TRY(copy_node(*from.slot, from.shift, *to.slot, translate));
    } else {
      Run run = children(from, range);
      for (Place below = run.first; below.key < run.end; below.advance()) {
        below.slot->await_unlocked();
        TRY(copy_part(below, range, translate));
      }
    }
    return {};
  }

  // For a slot with a child. Neighbours with one value are translated once.
  [[gnu::noinline, gnu::flatten]] Result<> copy_node(const Slot& from, unsigned shift, Slot& to,
                                                     auto& translate) {
    const Slot* slots = from.child.load(relaxed)->slots.data();
    Node* copy = TRY(allocate_node(Use::kProgram));
    this->growth_++;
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
          TRY(copy_node(slot, shift, copy->slots[first], translate));
        } else {
          Value value = TRY(translated(slot.own_bits(), u64{end - first} << shift, translate));
          for (Slot& copied : std::span(&copy->slots[first], end - first)) copied.set(value);
        }
      }
      left &= ~bits_between(0, end);
    }
    to.set(TRY(translated(from.own_bits(), heirs << shift, translate)));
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
};
