// A sparse array with range locks, in which operations on disjoint ranges share no written cache
// line (after RadixVM: Clements, Kaashoek and Zeldovich, EuroSys 2013).
//
// It is a trie of fixed depth. A node is a page of 64 slots, each on a line of its own.
//
// Folding. A slot without a child stands for its whole range. A slot that has never been written
// inherits its parent's value, so expanding a slot costs only a zeroed page, and a parent's
// `touched` mask lets every traversal skip such slots. The mask's bits are set once, so they are
// not written in the steady state. Once an array is shared, a leaf's are all set from the start.
//
// Locking. Locking a slot locks everything beneath it; radix_lock.hh has the protocol.
//
// Collapse. Filling a slot's whole range drops its subtree, and collapse() drops subtrees that
// have become uniform. Dropped nodes are retired, because lockers and peek() walk without locks.
//
// This file has what needs no lock. radix_range.hh has all that does.
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/lib/string.hh"
#include "kernel/mem/label.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/sync/wait_statistics.hh"
#include "vm/radix/range.hh"
#include "vm/radix/value_bits.hh"

// value_bits.hh says what a Value is.
template <class Value>
class RadixArray : Pinned {
 public:
  static constexpr unsigned kLevelBits = 6, kFanOut = 1 << kLevelBits, kMaxHeight = 6;

  // The keys are those below 64^height. With height zero there is one key, and never a node.
  explicit constexpr RadixArray(unsigned height) : root_shift_(height * kLevelBits) {}
  // Nobody else may be using the array, even without a lock.
  ~RadixArray() {
    drain([](Value, u64) {});
  }

  // Empties the array, in no particular order. It calls visit(Value, u64 keys) with the common bits
  // of each series, and visit_own(Value) for each value that has more. Nobody else may be using the
  // array, so pause(), which follows each node, may be a safe point.
  void drain(auto visit, auto pause, auto visit_own) {
    Series series;
    drain_slot(root_, root_shift_, series, visit, pause, visit_own);
    series.end(visit);
    root_.set(Value());
    root_.child.store(nullptr, relaxed);
    root_.uniform.store(false, relaxed);
  }
  void drain(auto visit, auto pause) {
    drain(visit, pause, [](Value) {});
  }
  void drain(auto visit) {
    drain(visit, [] {});
  }

  Range keys() const { return {0, u64{1} << root_shift_}; }

  // Takes no lock and writes nothing. Each word is read atomically, but not the two together.
  Value peek(u64 key) const { return peek_run(key).value; }
  // The same, with some neighbouring keys that have the value too.
  struct Peeked {
    Value value;
    Range keys;
  };
  Peeked peek_run(u64 key) const {
    Place place = descend(key);
    return {place.value(), place.keys()};
  }

  // Calls visit(key, Value) for each key, finding each leaf only once.
  void peek_each(Range range, auto visit) const {
    for (u64 key = range.first; key < range.end;) {
      Place place = descend(key);
      u64 end = std::min(range.end, round_down(key, kFanOut) + kFanOut);
      for (const Slot* slot = place.slot; key < end; slot += place.shift == 0)
        visit(key++, slot->value(*place.parent));
    }
  }

  // True only if there was a moment during the call when every value in the range passed
  // test(Range, Value), and whoever wrote them had finished. It writes nothing, so a call that
  // would change nothing can return without locking. The array is shared.
  //
  // The look ends early at a value for which is_last(Value) is true. It gives up on a range of
  // many slots.
  bool has_settled(Range range, auto test, auto is_last) const {
    return test(Range{range.first, range.first + 1}, peek(range.first)) &&
           passes_twice(range, test, is_last);
  }
  bool has_settled(Range range, auto test) const {
    return has_settled(range, test, [](Value) { return false; });
  }

  class Locked;  // in radix_range.hh

 private:
  class RangeLock;
  class RangeReader;
  class RangeEditor;

  using Bits = ValueBits<Value>;
  using Words = typename Bits::Words;
  struct Node;

  struct alignas(kCacheLine) Slot {
    std::atomic<bool> locked;
    std::atomic<bool> written;  // `words` is valid, as it always is in a slot with a child
    std::atomic<bool> uniform;  // is_uniform() found the child's values alike
    std::atomic<u32> unlocks;   // since the array became shared
    std::atomic<Node*> child;
    std::atomic<u64> touched;  // the child's slots that have ever been locked or written
    std::array<std::atomic<u64>, Words().size()> words;
    alignas(Retirable) u8 spare[sizeof(Retirable)];

    // Acquire: pairs with set(), so that what a value points to is visible to peek().
    Words bits(const Slot& parent) const {
      return (written.load(acquire) ? *this : parent).stored_bits();
    }
    Words stored_bits() const {
      Words copy;
      for (size_t i = 0; i < copy.size(); i++) copy[i] = words[i].load(acquire);  // as above
      return copy;
    }
    Value value(const Slot& parent) const { return std::bit_cast<Value>(bits(parent)); }
    void set(Value value) {
      auto copy = std::bit_cast<Words>(value);
      for (size_t i = 0; i < copy.size(); i++) words[i].store(copy[i], release);
      written.store(true, release);
    }
    // Makes it inherit again. The parent's value is absent, so no reader can see a mixture.
    void unset() {
      written.store(false, release);
      for (std::atomic<u64>& word : words) word.store(0, relaxed);
    }
    void unlock() {
      unlocks.store(unlocks.load(relaxed) + 1, relaxed);
      locked.store(false, release);  // pairs with the next locker, and with passes()
    }
    void await_unlocked() const {
      if (locked.load()) [[unlikely]]
        spin_while([this] { return locked.load(); });
    }
  };
  static_assert(sizeof(Slot) == kCacheLine);

  struct Node {
    std::array<Slot, kFanOut> slots;
  };

  // A slot, and where it is.
  struct Place {
    Slot* slot;
    Slot* parent;
    u64 key;
    unsigned shift;

    u64 size() const { return u64{1} << shift; }
    Range keys() const { return {key, key + size()}; }
    Value value() const { return slot->value(*parent); }
    // For the slot's holder.
    Node* child() const { return slot->child.load(relaxed); }
    Place below(Node* node, unsigned index) const {
      unsigned lower = shift - kLevelBits;
      return {&node->slots[index], slot, key + (u64{index} << lower), lower};
    }
    void advance(u64 count = 1) { slot += count, key += count << shift; }
  };
  // One of a leaf's. Code that is given this in place of a Place loses its branches.
  struct LeafPlace : Place {
    static constexpr Node* child() { return nullptr; }
  };

  // It lives in a dropped node's spare bytes until no walker can be in the node.
  class DroppedNode final : public Retirable {
    void reclaim() override {
      Page* page = Page::containing(this);
      label_page<void>(page->data());
      free_page(page);
    }
  };

  static unsigned index_of(u64 key, unsigned shift) { return (key >> shift) % kFanOut; }
  static u64 bits_between(unsigned first, unsigned end) {
    return (u64{2} << (end - 1)) - (u64{1} << first);
  }
  // Calls visit(first, end) for each stretch of set bits.
  static void for_each_stretch(u64 mask, auto visit) {
    while (mask) {
      unsigned first = std::countr_zero(mask), end = first + std::countr_one(mask >> first);
      mask &= ~bits_between(first, end);
      visit(first, end);
    }
  }

  // The end of the series that starts with a childless slot, which nobody else is changing. With
  // kExact its values agree in every bit. Either all of its slots have been written, or none has.
  template <bool kExact = false>
  static Slot* end_of_series(Slot* slot, const Slot* limit, unsigned shift) {
    auto compared = [](const Slot* next) {
      return kExact ? next->stored_bits() : Bits::common(next->stored_bits());
    };
    const Words model = compared(slot);
    if (slot + 1 == limit || !Bits::same(compared(slot + 1), model)) return slot + 1;
    auto extend_while = [&](auto is_alike) {
#pragma GCC unroll 4
      for (++slot; slot != limit; ++slot) {
        if (!is_alike(slot)) break;
      }
      return slot;
    };
    if (!slot->written.load(relaxed))
      return extend_while([](const Slot* next) { return !next->written.load(relaxed); });
    auto extend_while_childless = [&](auto is_alike) {
      if (shift == 0) return extend_while(is_alike);
      return extend_while(
          [=](const Slot* next) { return is_alike(next) && !next->child.load(relaxed); });
    };
    if (!Bits::absent(model))
      return extend_while_childless([=](auto next) { return Bits::same(compared(next), model); });
    return extend_while_childless(
        [=](auto next) { return Bits::absent(compared(next)) && next->written.load(relaxed); });
  }

  static void visit_own_bits(const Slot* first, const Slot* end, auto visit) {
    for (const Slot* slot = first; slot != end; slot++) {
      if (Words bits = slot->stored_bits(); Bits::has_own(bits)) visit(Bits::to_value(bits));
    }
  }

  // Goes down towards `key`, as far as a slot of at most 2^shift keys.
  template <bool kStopAtLocks = false>
  Place descend(u64 key, unsigned shift = 0) const {
    auto from = [&](unsigned level) __attribute__((always_inline)) -> Place {
      Slot* parent = const_cast<Slot*>(&root_);
      Slot* slot = parent;
#pragma GCC unroll 6
      for (; level > 0; level -= kLevelBits) {
        // The lock first: its holder could drop a child that was read earlier, and let go.
        bool stops = level <= shift || (kStopAtLocks && slot->locked.load());
        Node* node = stops ? nullptr : slot->child.load();
        if (!node) [[unlikely]]
          return {slot, parent, key >> level << level, level};
        parent = std::exchange(slot, &node->slots[index_of(key, level - kLevelBits)]);
      }
      return {slot, parent, key, 0};
    };
    constexpr unsigned kTallest = kMaxHeight * kLevelBits;  // as a constant, it halves the cost
    return root_shift_ == kTallest ? from(kTallest) : from(root_shift_);
  }

  static Result<Node*> allocate_node(Use use) {
    Node* node = TRY(or_no_memory(allocate_zeroed_page(use)))->template data<Node>();
    label_page<Slot>(node);
    return node;
  }

  struct Pass {
    Range left;  // the keys yet to be tested
    u64 digest = 0;
    unsigned slots_allowed = kSanitized ? 256 : 1024;
  };

  // As under a sequence lock: if two passes find the same slots, free and with the same count of
  // unlocks, then nobody held any of them in between.
  [[gnu::noinline]] bool passes_twice(Range range, auto test, auto is_last) const {
    Slot* root = const_cast<Slot*>(&root_);
    auto make = [&](Pass& pass) {
      return passes({root, root, 0, root_shift_}, pass, test, is_last);
    };
    Pass first = {range}, second = {range};
    return make(first) && make(second) && first.digest == second.digest;
  }

  // Tests what the slot has of the keys that are left, and takes those out.
  static bool passes(Place place, Pass& pass, auto& test, auto& is_last) {
    auto& [left, digest, slots_allowed] = pass;
    if (place.slot->locked.load() || --slots_allowed == 0) return false;
    digest = hash_word(digest ^ reinterpret_cast<u64>(place.slot), 64) + place.slot->unlocks.load();
    if (Node* node = place.slot->child.load()) {
      while (!(left & place.keys()).empty()) {
        Place below = place.below(node, index_of(left.first, place.shift - kLevelBits));
        if (!passes(below, pass, test, is_last)) return false;
      }
      return true;
    }
    Value value = place.value();
    if (!test(left & place.keys(), value)) return false;
    left.first = is_last(value) ? left.end : place.keys().end;
    return true;
  }

  struct Series {
    Words bits = {};
    u64 keys = 0;

    void end(const auto& visit) {
      if (keys > 0 && !Bits::absent(bits)) visit(Bits::to_value(bits), keys);
    }
  };

  // Adds the slot, which has been written, to the series, or starts another with it.
  static void drain_slot(Slot& slot, unsigned shift, Series& series, const auto& visit,
                         const auto& pause, const auto& visit_own) {
    u64 keys = u64{1} << shift;
    Words bits = slot.stored_bits();
    if (slot.child.load(relaxed)) [[unlikely]] {
      keys = drain_node(slot, shift - kLevelBits, visit, pause, visit_own);
    } else if (Bits::has_own(bits)) {
      visit_own(Bits::to_value(bits));
    }
    if (!Bits::same(Bits::common(bits), series.bits)) {
      series.end(visit);
      series = {Bits::common(bits)};
    }
    series.keys += keys;
  }

  // Leaves the node as zeros, so that it need not be cleared for its next use. Returns how many
  // keys inherit the slot's own value.
  [[gnu::noinline, gnu::flatten]] static u64 drain_node(Slot& slot, unsigned shift, auto visit,
                                                        auto pause, auto visit_own) {
    Slot* slots = slot.child.load(relaxed)->slots.data();
    u64 heirs = kFanOut;
    Series series;
    for_each_stretch(slot.touched.load(relaxed), [&](unsigned first, unsigned end) {
      std::span stretch(slots + first, end - first);
      for (Slot& below : stretch) {
        if (!below.written.load(relaxed)) continue;
        heirs--;
        drain_slot(below, shift, series, visit, pause, visit_own);
      }
      zero_bytes(stretch.data(), stretch.size_bytes());
    });
    series.end(visit);
    label_page<void>(slots);
    free_zeroed_page(Page::containing(slots));
    pause();
    return heirs << shift;
  }

  Slot root_{};
  const unsigned root_shift_;
  std::atomic<bool> shared_ = false;
  std::atomic<bool> has_uniform_slots_ = false;
  checker::LockClass lock_class_ = 0;
  // Lockers that have lost patience wait here, and the first of them reserves some keys.
  SpinLock queue_;
  std::atomic<u64> reserved_first_ = 0, reserved_end_ = 0;
};
