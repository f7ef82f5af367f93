// A locked range of an adaptive array. Its methods are those of a radix array's, with two
// differences while the array is a list. A value with own bits stands for one key. And fill() and
// update() must be given the range that was carved last.
#pragma once

#include "vm/radix/adaptive_array.hh"
#include "vm/radix/radix_range.hh"

template <class Value>
class AdaptiveArray<Value>::Locked : private Radix::Locked {
  using Tree = typename Radix::Locked;

 public:
  Locked(AdaptiveArray& array, Range range)
      : Tree(array.radix_, range, [&array] { return array.list_.load(relaxed); }),
        array_(array),
        list_(array.list_.load(relaxed)) {}

  // These find nothing to do in the empty radix array beside a list.
  using Tree::end_of_step, Tree::forget_uniformity, Tree::collapse, Tree::growth;
  // These are only for use after make_radix().
  using Tree::move, Tree::prepare_to_share, Tree::share_as_prepared;

  Result<> make_radix(Use use = Use::kProgram) { return list_ ? convert(use) : Result<>(); }

  Value get(u64 key) const { return get_run(key).value; }
  Peeked get_run(u64 key) const {
    if (!list_) return Tree::get_run(key);
    const auto& run = list_->find(key);
    return {run.value, run.keys()};
  }

  void for_each(Range range, auto visit) const {
    if (!list_) return Tree::for_each(range, visit);
    list_->for_each(range, [&](const auto& run) {
      if (!Bits::absent(Bits::of(run.value))) visit(run.keys() & range, run.value);
    });
  }
  void for_each_series(Range range, auto visit, auto visit_own) const {
    list_ ? visit_series(*list_, range, visit, visit_own)
          : Tree::for_each_series(range, visit, visit_own);
  }
  void for_each_series(Range range, auto visit) const {
    list_ ? visit_series(*list_, range, visit, [](Value) {}) : Tree::for_each_series(range, visit);
  }

  // `visit` is given either kind of entry.
  void for_each_entry(Range range, auto visit) {
    if (!list_) return Tree::for_each_entry(range, visit);
    list_->for_each(range, [&](auto& run) {
      if (range.covers(run.keys())) visit(ListEntry{run.value});
    });
  }

  std::optional<bool> is_uniform(Range range, auto is_alike, i64 nodes) {
    if (!list_) return Tree::is_uniform(range, is_alike, nodes);
    bool uniform = true;
    list_->for_each(range, [&](const auto& run) { uniform = uniform && is_alike(run.value); });
    return uniform;
  }

  Result<> carve(Range range, Use use = Use::kProgram) {
    if (list_ && list_->has_room_to_cut(range)) return {};
    TRY(make_radix(use));
    return Tree::carve(range, use);
  }

  void fill(Range range, Value value) {
    list_ ? list_->fill(range, value) : Tree::fill(range, value);
  }

  void update(Range range, auto change) {
    if (!list_) return Tree::update(range, change);
    list_->cut(range);
    list_->for_each(range, [&](auto& run) {
      auto bits = Bits::of(run.value), old = Bits::common(bits);
      auto changed = Bits::toggled(old, Bits::of(change(run.keys(), Bits::to_value(old))));
      run.value = Bits::to_value(Bits::toggled(bits, changed));
    });
  }

  // Gives the key a slot or run of its own, and returns its value. It changes no value, except by
  // dividing one into its parts.
  Result<Value> isolate(u64 key, Use use = Use::kProgram) {
    if (list_ && list_->has_room_to_cut({key, key + 1})) {
      isolated_run_ = &list_->cut({key, key + 1}).value;
      return *isolated_run_;
    }
    TRY(make_radix(use));
    return (isolated_slot_ = TRY(Tree::entry(key, use))).get();
  }
  // For the key that was isolated last, if nothing has been carved since.
  void set_isolated(Value value) {
    list_ ? void(*isolated_run_ = value) : isolated_slot_.set(value);
  }

  Result<> change_each(Range range, Use use, auto change) {
    if (list_ && list_->room() <= range.size()) TRY(convert(use));
    if (!list_) return Tree::change_each(range, use, change);
    for (u64 key = range.first; key < range.end; key++) {
      Value& value = list_->cut({key, key + 1}).value;
      value = change(value);
    }
    return {};
  }

  Result<> copy_to(Locked& copy, Range range, auto& copier) const {
    if (!list_) {
      TRY(copy.make_radix());
      return Tree::copy_to(copy, range, copier);
    }
    if (copy.list_ && copy.list_->is_empty() && range.covers(array_.keys())) {
      return list_->copy_to(*copy.list_, [&](Range keys, Value value) __attribute__((flatten)) {
        return Tree::copy_value(value, keys.size(), copier);
      });
    }
    Result<> outcome;
    for_each(range, [&](Range keys, Value value) {
      if (outcome) outcome = copy.take_copy(keys, value, copier);
    });
    return outcome;
  }

 private:
  struct ListEntry {
    Value get() const { return value; }
    void set(Value replacement) { value = replacement; }

    Value& value;
  };

  Result<> take_copy(Range keys, Value value, auto& copier) {
    TRY(carve(keys));
    fill(keys, TRY(Tree::copy_value(value, keys.size(), copier)));
    return {};
  }

  [[gnu::noinline]] Result<> convert(Use use) {
    Result<> loaded = Tree::load(use, [this](u64 key) { return get_run(key); });
    if (!loaded) {
      Tree::fill(array_.keys(), Value());
      return loaded;
    }
    array_.list_.store(nullptr, release);
    std::exchange(list_, nullptr)->destroy();
    return {};
  }

  AdaptiveArray& array_;
  Runs* list_;
  Value* isolated_run_ = nullptr;
  typename Tree::Entry isolated_slot_;
};

template <class Value>
[[gnu::noinline, gnu::flatten]] auto AdaptiveArray<Value>::peek_under_lock(u64 key) const
    -> Peeked {
  key %= keys().end;
  return Locked(const_cast<AdaptiveArray&>(*this), {key, key + 1}).get_run(key);
}
