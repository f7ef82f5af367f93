// The adaptive array against a model: as a list, as a radix array, and as one becomes the other.
#include <vector>

#include "tests/host/harness.hh"
#include "vm/radix/adaptive_range.hh"

namespace {

struct Value {
  u32 kind = 0, own = 0;

  static constexpr std::array<u64, 1> own_bits() { return {~u64{0} << 32}; }
  bool operator==(const Value&) const = default;
};
using Array = AdaptiveArray<Value>;

constexpr u64 kKeys = 5000;

class Trial {
 public:
  void step() {
    Array::Locked locked(array_, array_.keys());
    u64 first = random_below(kKeys);
    Range range = {first, std::min(kKeys, first + 1 + random_below(one_in(4) ? 300 : 8))};
    u32 kind = random_below(3);
    auto personal = [&](Value value) { return value.kind ? Value{value.kind, ++serial_} : value; };
    if (one_in(3)) {
      range = range & aligned_around(first, 64);
      auto change = [&](Value value) {
        CHECK(value == model_[first]);
        return model_[first++] = personal(value);
      };
      static_cast<void>(locked.change_each(range, Use::kProgram, change));
    } else if (one_in(20)) {
      move(locked, range);
    } else if (!locked.carve(range)) {
      return;
    } else if (one_in(3)) {
      auto change = [=](Value old) { return old.kind ? Value{kind + 1, old.own} : old; };
      locked.update(range, [=](Range, Value value) { return change(value); });
      for (u64 key = range.first; key < range.end; key++) model_[key] = change(model_[key]);
    } else {
      locked.fill(range, {kind});
      std::fill_n(&model_[range.first], range.size(), Value{kind});
    }
    compare(locked);
  }

  // Every key and every value with own bits is copied once, and drained once.
  void copy_and_drain() {
    struct {
      Result<Value> translate(Value value, u64 count) { return keys += count, value; }
      static bool keeps_own_bits(Value) { return true; }
      void share(Value) { owns++; }
      u64 keys = 0, owns = 0;
    } copier;
    Array copy;
    {
      Array::Locked from(array_, array_.keys()), to(copy, copy.keys());
      if (from.copy_to(to, array_.keys(), copier)) compare(to);
    }
    for (u64 key = 0; key < kKeys; key += 7) CHECK(array_.peek(key) == model_[key]);
    copy.drain([&](Value, u64 count) { copier.keys -= count; }, [] {},
               [&](Value) { copier.owns--; });
    CHECK(copier.keys == 0 && copier.owns == 0);
  }

 private:
  void move(Array::Locked& locked, Range range) {
    u64 to = random_below(kKeys - range.size());
    if (one_in(2)) to = round_down(to, 64) + range.first % 64;
    if (to + range.size() > kKeys || !(range & Range{to, to + range.size()}).empty()) return;
    if (!one_in(4) || !locked.make_radix() || !locked.carve(range)) return;
    if (!locked.move(range, to - range.first, {})) return;
    for (u64 key = range.first; key < range.end; key++)
      model_[to++] = std::exchange(model_[key], {});
  }

  void compare(const Array::Locked& locked) const {
    std::vector<Value> found(kKeys), common(kKeys);
    u64 owns = 0;
    locked.for_each({0, kKeys}, [&](Range run, Value value) {
      std::fill_n(&found[run.first], run.size(), value);
    });
    locked.for_each_series(
        {0, kKeys},
        [&](Range run, Value value) { std::fill_n(&common[run.first], run.size(), value); },
        [&](Value value) { owns += value.own; });
    for (u64 key = 0; key < kKeys; key++) {
      CHECK(found[key] == model_[key] && common[key] == Value{model_[key].kind});
      owns -= model_[key].own;
    }
    CHECK(owns == 0);
  }

  Array array_;
  std::vector<Value> model_ = std::vector<Value>(kKeys);
  u32 serial_ = 0;
};

void run_trials() {
  for (int round = 0; round < 10; round++) {
    Trial trial;
    for (int step = 0; step < 150; step++) {
      trial.step();
      if (one_in(10)) trial.copy_and_drain();
    }
  }
}

}  // namespace

TEST(adaptive_array_matches_its_model) { run_trials(); }

TEST(adaptive_array_survives_failed_allocations) {
  fail_allocations(20);
  run_trials();
}

TEST(adaptive_array_takes_one_page_until_it_overflows) {
  Array array;
  Array::Locked locked(array, array.keys());
  for (u64 key = 0; key < 200; key++) {
    CHECK(live_allocations() == 1 || key > 40);
    CHECK(locked.isolate(key << 24));
    locked.set_isolated({.kind = 1});
  }
  CHECK(live_allocations() > 200);
}
