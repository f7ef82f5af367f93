// The radix array against a model, on one core and on many.
#include <set>
#include <vector>

#include "tests/host/harness.hh"
#include "vm/radix/radix_range.hh"

namespace {

struct Value {
  u32 first = 0, end = 0;  // the segments for which it was stored, which a lock-free reader checks
  u64 version = 0;

  bool operator==(const Value&) const = default;
};
using Array = RadixArray<Value>;

// An array whose keys are cut into segments, on and beside the edges of slots at every level.
// Each segment's expected value is plain memory that only the array's own range lock guards, so
// ThreadSanitizer also checks that the lock excludes.
class Trial {
 public:
  explicit Trial(unsigned height) : height_(height), array_(height) {
    std::set<u64> cuts = {0, array_.keys().end};
    for (unsigned i = 0; i < 8 * height; i++) {
      u64 key = 0;
      for (unsigned level = height, last = random_below(height); level-- > last;) {
        key |= std::array<u64, 4>{0, 1, 62, 63}[random_below(4)] << level * Array::kLevelBits;
      }
      cuts.insert({key, key + 1, key - (key > 0)});
    }
    cuts_.assign(cuts.begin(), cuts.end());
    expected_.resize(cuts_.size() - 1);
  }

  void step() {
    Range held = one_in(16) ? everything() : part_of(everything());
    peek_unlocked(random_below(expected_.size()));
    Array::Locked locked(array_, keys_of(held));
    dawdle();
    for (u64 changes = 1 + random_below(3); changes > 0; changes--) change(locked, part_of(held));
    compare(array_, locked, held);
    if (held.covers(everything())) copy(locked);
    if (held.covers(everything()) && one_in(10)) locked.share();
    nodes_.fetch_add(locked.growth(), relaxed);
  }

  // However the array came to be, it needs no node once it is empty.
  void empty_and_collapse() {
    Array::Locked locked(array_, array_.keys());
    locked.update(array_.keys(), [](Range, Value) { return Value(); });
    CHECK(locked.collapse(array_.keys()) == 0 && nodes_ + locked.growth() == 0);
  }

 private:
  Range everything() const { return {0, expected_.size()}; }
  Range keys_of(Range segments) const { return {cuts_[segments.first], cuts_[segments.end]}; }
  std::span<Value> expected(Range segments) {
    return {&expected_[segments.first], segments.size()};
  }

  static Range part_of(Range whole) {
    u64 first = whole.first + random_below(whole.size());
    u64 longest = one_in(2) ? whole.end - first : std::min<u64>(whole.end - first, 3);
    return {first, first + 1 + random_below(longest)};
  }

  static Value next_version(Value value) {
    value.version += value != Value();
    return value;
  }

  void change(Array::Locked& locked, Range part) {
    Range keys = keys_of(part);
    Value fresh = one_in(3) ? Value() : Value{u32(part.first), u32(part.end), 1};
    if (one_in(8)) {
      locked.collapse(keys);
    } else if (keys.size() == 1 && one_in(2)) {
      auto entry = locked.entry(keys.first);
      if (!entry) return;
      CHECK(entry->get() == expected_[part.first]);
      entry->set(expected_[part.first] = fresh);
    } else if (!locked.carve(keys)) {
      return;
    } else if (one_in(4)) {
      locked.update(keys, [](Range, Value value) { return next_version(value); });
      for (Value& value : expected(part)) value = next_version(value);
    } else {
      locked.fill(keys, fresh);
      std::ranges::fill(expected(part), fresh);
    }
  }

  void peek_unlocked(u64 segment) const {
    Value value = array_.peek(cuts_[segment]);
    CHECK(value.end == 0 || (value.first <= segment && segment < value.end));
  }

  void compare(const Array& array, const Array::Locked& locked, Range part) const {
    u64 next_key = cuts_[part.first], segment = part.first;
    auto expect_up_to = [&](u64 end, Value value) {
      CHECK(next_key <= end && end <= cuts_[part.end]);
      while (next_key < end) {
        CHECK(expected_[segment] == value);
        next_key = std::min(end, cuts_[segment + 1]);
        segment += next_key == cuts_[segment + 1];
      }
    };
    locked.for_each(keys_of(part), [&](Range run, Value value) {
      CHECK(!run.empty() && value != Value());
      expect_up_to(run.first, Value());
      expect_up_to(run.end, value);
    });
    expect_up_to(cuts_[part.end], Value());
    for (u64 i = part.first; i < part.end; i++) {
      CHECK(array.peek(cuts_[i + 1] - 1) == expected_[i] && locked.get(cuts_[i]) == expected_[i]);
    }
  }

  // Whether or not the copy completes, it holds exactly the keys that were translated.
  void copy(const Array::Locked& locked) const {
    Array duplicate(height_);
    u64 unaccounted = 0;
    struct {
      Result<Value> translate(Value value, u64 keys) {
        if (one_in(200)) return Error(ENOMEM);
        unaccounted += keys;
        return value;
      }
      static bool keeps_own_bits(Value) { return false; }
      static void share(Value) {}
      u64& unaccounted;
    } copier = {unaccounted};
    Result<> copied;
    for (Range left = array_.keys(); copied && !left.empty();) {
      Range step = {left.first, locked.end_of_step(left, 1 + random_below(1000))};
      CHECK(!step.empty() && left.covers(step));
      if (one_in(2)) step.end = std::min(step.end, *std::ranges::upper_bound(cuts_, step.first));
      Array::Locked target(duplicate, step);
      copied = locked.copy_to(target, step, copier);
      left.first = step.end;
    }
    if (copied) compare(duplicate, Array::Locked(duplicate, duplicate.keys()), everything());
    duplicate.drain([&](Value, u64 keys) { unaccounted -= keys; });
    CHECK(unaccounted == 0);
  }

  const unsigned height_;
  Array array_;
  std::vector<u64> cuts_;
  std::vector<Value> expected_;
  std::atomic<i64> nodes_ = 0;
};

void run_trials(auto on_cores) {
  for (unsigned height : {0, 1, 2, 2, 3, 3, 4, 6}) {
    Trial trial(height);
    on_cores([&] {
      for (int step = 0; step < 300; step++) {
        trial.step();
        if (one_in(4)) epoch::pass();
      }
    });
    if (one_in(2)) trial.empty_and_collapse();
  }
}

}  // namespace

TEST(radix_array_matches_its_model) {
  run_trials([](auto body) { body(); });
}

TEST(radix_array_matches_its_model_on_many_cores) { run_trials(on_every_core); }

TEST(radix_array_survives_failed_allocations) {
  fail_allocations(5);
  run_trials(on_every_core);
}

TEST(radix_array_keeps_a_large_range_folded) {
  Array array(Array::kMaxHeight);
  Range almost_all = {1, array.keys().end - 1};
  Array::Locked locked(array, array.keys());
  CHECK(locked.carve(almost_all));
  locked.fill(almost_all, {.version = 1});
  CHECK(live_allocations() == 2 * Array::kMaxHeight - 1);

  locked.fill(array.keys(), {.version = 2});
  settle();
  CHECK(live_allocations() == 0);
}

TEST(radix_array_moves_ranges_or_changes_nothing) {
  for (int round = 0; round < 200; round++) {
    fail_allocations(0);
    Array array(3);
    Array::Locked locked(array, array.keys());
    u64 first = random_below(5000),
        distance = (20'000 + random_below(20'000)) >> round % 13 << round % 13;
    Range from = {first, first + 1 + random_below(10'000)};
    CHECK(locked.carve(from));
    std::set<u64> keys;
    for (int i = 0; i < 100; i++) keys.insert(from.first + random_below(from.size()));
    for (u64 key : keys) locked.entry(key)->set({.version = key + 1});

    fail_allocations(one_in(2) ? 30 : 0);
    u64 moved_by = locked.move(from, distance, {}) ? distance : 0;
    locked.for_each(array.keys(), [&](Range run, Value value) {
      CHECK(run.size() == 1 && run.first == value.version - 1 + moved_by);
      CHECK(keys.erase(value.version - 1) == 1);
    });
    CHECK(keys.empty());
  }
}

TEST(radix_array_knows_which_ranges_are_uniform) {
  constexpr u64 kKeys = 3 * 64 * 64;
  Array array(3);
  Array::Locked locked(array, array.keys());
  std::vector<u64> model(kKeys);
  auto random_range = [&](u64 longest) {
    u64 first = random_below(kKeys);
    return Range{first, std::min(kKeys, first + 1 + random_below(longest))};
  };
  int uniform = 0;
  for (int round = 0; round < 1000; round++) {
    bool mends = !one_in(4);
    Range changed = random_range(mends ? kKeys : 100);
    locked.forget_uniformity(changed);
    CHECK(locked.carve(changed) && locked.entry(random_below(kKeys)));
    locked.update(changed, [&](Range, Value) { return Value{.version = mends}; });
    std::fill(&model[changed.first], model.data() + changed.end, mends);

    Range asked = random_range(kKeys);
    u64 first = model[asked.first];
    bool expected =
        u64(std::count(&model[asked.first], model.data() + asked.end, first)) == asked.size();
    auto is_alike = [&](Value value) { return value.version == first; };
    std::optional<bool> answer;
    while (!answer) answer = locked.is_uniform(asked, is_alike, random_below(40));
    CHECK(*answer == expected);
    uniform += expected;
  }
  CHECK(uniform > 100 && uniform < 900);
}

TEST(radix_array_locks_disjoint_ranges_at_once) {
  Array array(3);
  Array::Locked(array, array.keys()).share();
  for (u64 key = 0; key < kCores; key++) CHECK(Array::Locked(array, {key, key + 1}).entry(key));
  std::atomic<unsigned> holders = 0;
  on_every_core([&] {
    Array::Locked locked(array, {this_core(), this_core() + 1});
    for (holders++; holders < kCores;) relax();
  });
}

// The greedy core lets go only for an instant, after the other has spun for a good while.
TEST(radix_array_lets_no_locker_starve) {
  constexpr Range kKey = {70, 71};
  for (bool is_shared : {false, true}) {
    for (Range wanted : {kKey, Range{10, 200}}) {
      Array array(2);
      if (is_shared) Array::Locked(array, array.keys()).share();
      CHECK(Array::Locked(array, kKey).entry(kKey.first));
      std::atomic<bool> is_held = false, is_served = false;
      on_every_core([&] {
        for (unsigned turns = 0; this_core() == 0 && !is_served; turns++) {
          Array::Locked locked(array, kKey);
          CHECK(turns == 0 || is_served);
          u64 enough = spins_of(1) + 400;
          for (is_held = true; !is_served && spins_of(1) < enough;) relax();
        }
        if (this_core() != 1) return;
        while (!is_held) continue;
        Array::Locked locked(array, wanted);
        locked.for_each(wanted, [](Range, Value) {});  // which waits for holders beneath
        is_served = true;
      });
    }
  }
}
