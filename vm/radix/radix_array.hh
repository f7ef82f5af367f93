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
#include "kernel/mem/label.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/wait_statistics.hh"

// The keys from `first` up to, but not including, `end`.
struct Range {
  u64 first = 0, end = 0;

  u64 size() const { return end - first; }
  bool empty() const { return first >= end; }
  bool covers(Range other) const { return first <= other.first && other.end <= end; }
  Range operator&(Range other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
  // The least range that covers both.
  Range hull(Range other) const { return {std::min(first, other.first), std::max(end, other.end)}; }
};

// Value is one or two words of plain data. All-zero means absent. If it has a method
// divide(set_part), that may give the children of a slot that is being expanded values of their
// own.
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

  // Empties the array, and calls visit(Value, u64 keys) for what it held, in no particular order.
  // Nobody else may be using it, so pause(), which follows each node, may be a safe point.
  void drain(auto visit, auto pause) {
    auto [bits, keys] = drain_slot(root_, root_shift_, visit, pause);
    visit_present(bits, keys, visit);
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
    Place leaf = find_leaf(range.first);
    return test(Range{range.first, range.first + 1},
                leaf.slot ? leaf.value() : peek(range.first)) &&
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

  using Words = std::array<u64, sizeof(Value) / sizeof(u64)>;
  static_assert(Words().size() <= 2);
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
      return (written.load(acquire) ? *this : parent).own_bits();
    }
    Words own_bits() const {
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
    void advance() { slot++, key += size(); }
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
  // Comparing arrays would compile to a loop.
  static bool same(Words one, Words other) {
    return ((one.front() ^ other.front()) | (one.back() ^ other.back())) == 0;
  }
  static bool absent(Words words) { return same(words, Words()); }

  // Goes down towards `key`, as far as a slot of at most 2^shift keys.
  template <bool kStopAtLocks = false>
  Place descend(u64 key, unsigned shift = 0) const {
    Slot* parent = const_cast<Slot*>(&root_);
    Slot* slot = parent;
    unsigned level = root_shift_;
    while (level > shift && !(kStopAtLocks && slot->locked.load())) {
      Node* node = slot->child.load();
      if (!node) break;
      level -= kLevelBits;
      parent = std::exchange(slot, &node->slots[index_of(key, level)]);
    }
    return {slot, parent, key >> level << level, level};
  }

  // The same as far as a leaf, with a null `slot` if that cannot be reached.
  template <bool kStopAtLocks = false>
  Place find_leaf(u64 key) const {
    auto from = [&](unsigned level) __attribute__((always_inline)) -> Place {
      Slot* parent = const_cast<Slot*>(&root_);
      Slot* slot = parent;
#pragma GCC unroll 6
      for (; level > 0; level -= kLevelBits) {
        // The lock first: its holder could drop a child that was read earlier, and let go.
        Node* node = kStopAtLocks && slot->locked.load() ? nullptr : slot->child.load();
        if (!node) [[unlikely]]
          return {};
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

  // Leaves the slot as zeros, so that its node need not be cleared for its next use. Returns its
  // value, and how many keys had that.
  static std::pair<Words, u64> drain_slot(Slot& slot, unsigned shift, const auto& visit,
                                          const auto& pause) {
    u64 keys = u64{1} << shift;
    if (slot.child.load(relaxed)) {
      keys = drain_node(slot, shift - kLevelBits, visit, pause);
      slot.child.store(nullptr, relaxed);
      slot.uniform.store(false, relaxed);
    }
    Words bits = slot.own_bits();
    slot.written.store(false, relaxed);
    slot.touched.store(0, relaxed);
    for (std::atomic<u64>& word : slot.words) word.store(0, relaxed);
    return {bits, keys};
  }

  // Neighbours with one value make one visit. Returns how many keys inherit the slot's own value.
  [[gnu::noinline, gnu::flatten]] static u64 drain_node(Slot& slot, unsigned shift, auto visit,
                                                        auto pause) {
    Node* node = slot.child.load(relaxed);
    u64 heirs = kFanOut, count = 0;
    Words current = {};
    for (unsigned index : SetBits(slot.touched.load(relaxed))) {
      node->slots[index].unlocks.store(0, relaxed);
      if (!node->slots[index].written.load(relaxed)) continue;
      heirs--;
      auto [bits, keys] = drain_slot(node->slots[index], shift, visit, pause);
      if (!same(bits, current)) {
        visit_present(std::exchange(current, bits), std::exchange(count, 0), visit);
      }
      count += keys;
    }
    visit_present(current, count, visit);
    label_page<void>(node);
    free_zeroed_page(Page::containing(node));
    pause();
    return heirs << shift;
  }

  static void visit_present(Words bits, u64 keys, const auto& visit) {
    if (keys > 0 && !absent(bits)) visit(std::bit_cast<Value>(bits), keys);
  }

  Slot root_{};
  const unsigned root_shift_;
  std::atomic<bool> shared_ = false;
  std::atomic<bool> has_uniform_slots_ = false;
  checker::LockClass lock_class_ = 0;
};
