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
// Locking. Locking a slot locks everything beneath it. A range is locked by taking, in ascending
// order, the fewest slots that cover it, and then checking from the root down that no ancestor is
// locked or has changed. At any obstacle the locker lets go of all, waits and tries again. The
// holder of an ancestor in turn waits for each slot beneath to be free before it looks at it.
// Taking a lock is a full fence, so one of the two always sees the other. A core locks one range
// of an array at a time.
//
// Collapse. Filling a slot's whole range drops its subtree, and collapse() drops subtrees that
// have become uniform. Dropped nodes are retired, because lockers and peek() walk without locks.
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
  // Nobody else may be using it.
  void drain(auto visit) { drain_slot(root_, root_shift_, visit); }

  Range keys() const { return {0, u64{1} << root_shift_}; }

  // Takes no lock and writes nothing. Each word is read atomically, but not the two together.
  Value peek(u64 key) const { return peek_run(key).value; }
  // The same, with some neighbouring keys that have the value too.
  struct Peeked {
    Value value;
    Range keys;
  };
  Peeked peek_run(u64 key) const {
    const Slot* parent = &root_;
    const Slot* slot = &root_;
    unsigned shift = root_shift_;
    while (Node* node = slot->child.load(acquire)) {
      shift -= kLevelBits;
      parent = std::exchange(slot, &node->slots[index_of(key, shift)]);
    }
    u64 first = key >> shift << shift;
    return {slot->value(*parent), {first, first + (u64{1} << shift)}};
  }

  // True only if the value passes the test, and whoever wrote it has finished. It writes nothing,
  // so a call that would change nothing can return without locking.
  bool has_settled(u64 key, auto test) const {
    Value value = peek(key);
    return test(value) && is_at_rest(key, value);
  }

  class Locked;  // in radix_range.hh

 private:
  using Words = std::array<u64, sizeof(Value) / sizeof(u64)>;
  struct Node;

  struct alignas(kCacheLine) Slot {
    std::atomic<bool> locked;
    std::atomic<bool> written;  // `words` is valid, as it always is in a slot with a child
    std::atomic<Node*> child;
    std::atomic<u64> touched;  // the child's slots that have ever been locked or written
    std::array<std::atomic<u64>, Words().size()> words;
    alignas(Retirable) u8 spare[sizeof(Retirable)];

    // Acquire: pairs with set(), so that what a value points to is visible to peek().
    Value value(const Slot& parent) const {
      return (written.load(acquire) ? *this : parent).own_value();
    }
    Value own_value() const {
      Words copy;
      for (size_t i = 0; i < copy.size(); i++) copy[i] = words[i].load(acquire);
      return std::bit_cast<Value>(copy);
    }
    void set(Value value) {
      auto copy = std::bit_cast<Words>(value);
      for (size_t i = 0; i < copy.size(); i++) words[i].store(copy[i], release);
      written.store(true, release);
    }
    void touch(u64 mask) {
      if (~touched.load() & mask) touched.fetch_or(mask);
    }
    void await_unlocked() const {
      spin_while([this] { return locked.load(); });
    }
  };
  static_assert(sizeof(Slot) == kCacheLine);

  struct Node {
    std::array<Slot, kFanOut> slots;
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
  static bool absent(Value value) { return std::bit_cast<Words>(value) == Words(); }

  static Result<Node*> allocate_node(Use use) {
    Node* node = TRY(or_no_memory(allocate_zeroed_page(use)))->template data<Node>();
    label_page<Slot>(node);
    return node;
  }

  [[gnu::noinline]] bool is_at_rest(u64 key, Value value) const {
    const Slot* slot = &root_;
    for (unsigned shift = root_shift_; !slot->locked.load(); shift -= kLevelBits) {
      Node* node = slot->child.load(acquire);
      if (!node) return std::bit_cast<Words>(peek(key)) == std::bit_cast<Words>(value);
      slot = &node->slots[index_of(key, shift - kLevelBits)];
    }
    return false;
  }

  // Leaves the slot as zeros, so that its node need not be cleared for its next use.
  [[gnu::always_inline]] static void drain_slot(Slot& slot, unsigned shift, auto& visit) {
    u64 keys = slot.child.load(relaxed) ? drain_node(slot, shift, visit) : u64{1} << shift;
    if (Value value = slot.own_value(); keys > 0 && !absent(value)) visit(value, keys);
    __builtin_memset(static_cast<void*>(&slot), 0, offsetof(Slot, spare));
  }

  // Returns how many keys inherit the slot's own value.
  [[gnu::noinline]] static u64 drain_node(Slot& slot, unsigned shift, auto& visit) {
    Node* node = slot.child.load(relaxed);
    u64 heirs = kFanOut;
    for (unsigned index : SetBits(slot.touched.load(relaxed))) {
      if (!node->slots[index].written.load(relaxed)) continue;
      drain_slot(node->slots[index], shift - kLevelBits, visit);
      heirs--;
    }
    label_page<void>(node);
    free_zeroed_page(Page::containing(node));
    return heirs << (shift - kLevelBits);
  }

  Slot root_{};
  const unsigned root_shift_;
  std::atomic<bool> shared_ = false;
  checker::LockClass lock_class_ = 0;
};
