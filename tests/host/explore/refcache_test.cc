// Refcache and the epoch clock: an object expires once, and only when no reference is left.
#include "kernel/sync/refcache.hh"

#include "kernel/mem/slab.hh"
#include "tests/host/explore/explorer.hh"

namespace {

std::atomic<class Object*> weak;

class Object final : public Refcounted, public SlabAllocated<Object> {
 public:
  explicit Object(Mode mode) : Refcounted(mode) { weak = this; }
  ~Object() override = default;

  void hold() { ref(), holders_++; }
  bool try_hold() { return try_ref() && ++holders_; }
  void let_go() { holders_--, unref(); }

 private:
  void expire() override { CHECK(holders_ == 0 && weak.exchange(nullptr) == this); }

  int holders_ = 1;  // the true count
};
using enum Refcounted::Mode;

void pass_epochs(int count) {
  while (count-- > 0) epoch::pass();
}

void await(const std::atomic<int>& turn, int wanted) {
  while (turn != wanted) relax();
}

void upgrade_and_keep() {
  Object* object = weak;
  if (!object || !object->try_hold()) return;
  pass_epochs(3);
  object->let_go();
}

}  // namespace

// One core's decrements always reach the global count before the other's increments.
TEST(false_zeros) {
  explore([] {
    constexpr int kRounds = 4;
    Object* object = new Object(kScalable);
    std::atomic<int> turn = 0;
    auto giver = [&] {
      for (int round = 0; round < kRounds; round++) {
        object->hold();
        await(turn, turn++ + 2);
        epoch::pass();
      }
      object->let_go();
    };
    auto taker = [&] {
      for (int round = 0; round < kRounds; round++) {
        await(turn, 2 * round + 1);
        object->let_go();
        epoch::pass();
        turn++;
      }
    };
    race({giver, taker});
  });
}

TEST(upgrade_meets_last_reference) {
  for (auto mode : {kEager, kScalable}) {
    explore([mode] {
      Object* object = new Object(mode);
      race({[&] { object->let_go(), pass_epochs(4); }, [&] { epoch::pass(), upgrade_and_keep(); }});
    });
  }
}

TEST(upgrade_meets_change_of_mode) {
  explore([] {
    Object* object = new Object(kEager);
    race({[&] { object->make_scalable(), object->let_go(), pass_epochs(4); },
          [&] { upgrade_and_keep(); }});
  });
}
