// The radix array's range locks exclude, while nodes come and go beneath them.
#include "tests/host/explore/explorer.hh"
#include "vm/radix/radix_range.hh"

namespace {

struct Value {
  u64 version = 0;
};
using Array = RadixArray<Value>;

class Trial {
 public:
  void share() { Array::Locked(array_, array_.keys()).share(); }

  // Checks the range against the fills so far, and fills it with a new value.
  void fill(Range range) {
    Array::Locked locked(array_, range);
    locked.for_each(range, [](Range, Value) {});  // which waits for holders beneath
    for (Range other : held_) CHECK((other & range).empty());
    held_[this_core()] = range;
    for (u64 key : {range.first, range.end - 1}) CHECK(locked.get(key).version == expected(key));
    CHECK(locked.carve(range));
    fills_.push_back(range);
    locked.fill(range, {fills_.size()});
    held_[this_core()] = {};
  }

  // Sees a value that the key has had since the call began, or that of a fill then under way.
  void peek(u64 key) {
    size_t settled = fills_.size() - std::ranges::count_if(held_, &Range::size);
    u64 oldest = expected(key, settled), seen = array_.peek(key).version;
    CHECK(seen >= oldest && (seen == 0 || fills_[seen - 1].covers({key, key + 1})));
  }

  ~Trial() {
    for (Range range : fills_) {
      for (u64 key : {range.first, range.end - 1}) CHECK(array_.peek(key).version == expected(key));
    }
  }

 private:
  u64 expected(u64 key, size_t fills = SIZE_MAX) const {
    for (fills = std::min(fills, fills_.size()); fills > 0; fills--) {
      if (fills_[fills - 1].covers({key, key + 1})) break;
    }
    return fills;
  }

  Array array_{2};
  std::array<Range, kCores> held_{};
  std::vector<Range> fills_;
};

constexpr Range kEverything = {0, 4096};

}  // namespace

TEST(fold_meets_expansion) {
  explore([] {
    Trial trial;
    trial.share();
    trial.fill({70, 71});
    race({[&] { trial.fill(kEverything), trial.fill({71, 72}); },
          [&] { trial.fill({70, 72}), trial.fill({64, 128}); }});
  });
}

TEST(one_key_meets_a_fold) {
  explore([] {
    Trial trial;
    trial.share();
    trial.fill({70, 71});
    race({[&] { trial.fill({64, 128}); }, [&] { trial.fill({71, 72}); }});
  });
}

TEST(ranges_meet_across_nodes) {
  explore([] {
    Trial trial;
    trial.share();
    trial.fill({63, 65});
    race({[&] { trial.fill({62, 65}); }, [&] { trial.fill({64, 128}), trial.fill({0, 64}); }});
  });
}

TEST(peek_meets_a_dropped_node) {
  explore([] {
    Trial trial;
    trial.share();
    trial.fill({70, 71});
    auto drop_and_free = [&] {
      trial.fill(kEverything);
      for (int pass = 0; pass < 3; pass++) epoch::pass();
    };
    race({drop_and_free, [&] { epoch::pass(), trial.peek(70), epoch::pass(), trial.peek(70); }});
  });
}

// One of the two keys is present at every moment, though each is absent at some.
TEST(settling_meets_a_moving_value) {
  explore([] {
    Array array(2);
    Array::Locked(array, array.keys()).share();
    auto set = [&](u64 key, u64 version) {
      Array::Locked(array, {key, key + 1}).entry(key)->set({version});
    };
    auto is_absent = [](Range, Value value) { return value.version == 0; };
    set(64, 1);
    race(
        {[&] { CHECK(!array.has_settled({63, 65}, is_absent)); }, [&] { set(63, 1), set(64, 0); }});
    CHECK(array.has_settled({64, 4096}, is_absent));
  });
}

TEST(lockers_meet_sharing) {
  explore([] {
    Trial trial;
    trial.fill({70, 71});
    race({[&] { trial.share(), trial.fill({70, 71}); },
          [&] { trial.fill({70, 71}), trial.fill({64, 128}); }});
  });
}
