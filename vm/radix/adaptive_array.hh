// A sparse array that is a list of runs while it is small, and a radix array from then on.
//
// Each cluster of keys costs a radix array a path of nodes, so even the least of programs would
// need over a dozen, and most processes do little but fork, exec and exit. A list takes one page.
// It becomes a radix array, for good, when it overflows or when its owner needs what only that can
// do: sharing among cores, values with parts, or moves.
//
// Until then the radix array is empty, and its root's lock guards the list. adaptive_range.hh has
// all that takes the lock.
#pragma once

#include "vm/radix/radix_array.hh"
#include "vm/radix/run_list.hh"

template <class Value>
class AdaptiveArray : Pinned {
  using Radix = RadixArray<Value>;
  using Runs = RunList<Value>;
  using Bits = ValueBits<Value>;

 public:
  using Peeked = typename Radix::Peeked;

  AdaptiveArray() = default;
  ~AdaptiveArray() {
    if (Runs* list = list_.load(relaxed)) list->destroy();
  }

  // These are as in a radix array, except that peeking at a list takes its lock for a moment.

  void drain(auto visit, auto pause, auto visit_own) {
    Runs* list = list_.load(relaxed);
    if (!list) return radix_.drain(visit, pause, visit_own);
    visit_series(
        *list, keys(), [&](Range run, Value value) { visit(value, run.size()); }, visit_own);
    list_.store(nullptr, relaxed);
    list->destroy();
  }

  Range keys() const { return radix_.keys(); }

  Value peek(u64 key) const { return peek_run(key).value; }
  Peeked peek_run(u64 key) const {
    // Acquire: pairs with make_radix().
    return list_.load(acquire) ? peek_under_lock(key) : radix_.peek_run(key);
  }

  bool has_settled(Range range, auto... tests) const { return radix_.has_settled(range, tests...); }

  class Locked;

 private:
  static void visit_series(Runs& list, Range range, auto visit, auto visit_own) {
    list.for_each(range, [&](const auto& run) {
      auto bits = Bits::of(run.value);
      if (Bits::absent(bits)) return;
      if (Bits::has_own(bits)) visit_own(run.value);
      visit(run.keys() & range, Bits::to_value(Bits::common(bits)));
    });
  }

  Peeked peek_under_lock(u64 key) const;

  std::atomic<Runs*> list_ = Runs::create();
  Radix radix_{Radix::kMaxHeight};
};
