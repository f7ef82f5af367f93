// Refcache and the epoch clock: the paper's awkward orders step by step, then at random.
#include "kernel/sync/refcache.hh"

#include <map>
#include <vector>

#include "kernel/mem/slab.hh"
#include "tests/host/harness.hh"

namespace {

using enum Refcounted::Mode;

// It can be found through `home`, a weak pointer, until it expires.
class Thing final : public Refcounted, public SlabAllocated<Thing> {
 public:
  Thing(Mode mode, std::atomic<Thing*>* home = nullptr) : Refcounted(mode), home_(home) {}
  using Refcounted::expect_long_life;

  std::atomic<int> holders = 0;  // the test's own count, which is never above the true one
  bool intact = true;            // plain memory, for the sanitizers to watch

 private:
  ~Thing() override {
    CHECK(has_expired_);
    intact = false;
  }
  void expire() override {
    CHECK(holders.load(relaxed) == 0 && !std::exchange(has_expired_, true));
    Thing* self = this;
    if (home_) home_->compare_exchange_strong(self, nullptr);
  }

  std::atomic<Thing*>* home_;
  bool has_expired_ = false;
};

// Every core in the quorum, all played by this thread, so that a test chooses the order of events.
class Lockstep : Pinned {
 public:
  Lockstep() {
    for (unsigned core = 1; core < kCores; core++) as_core(core, epoch::join);
  }
  ~Lockstep() {
    run();
    for (unsigned core = 1; core < kCores; core++) as_core(core, go_idle);
  }

  // Far longer than anything takes to be freed. The laggard reaches no safe point.
  static void run(std::optional<unsigned> laggard = {}) {
    for (unsigned turn = 0; turn < 20 * kCores; turn++) {
      if (turn % kCores != laggard) as_core(turn % kCores, epoch::pass);
    }
  }
};

}  // namespace

TEST(eager_object_expires_at_once_and_outlives_its_borrowers) {
  Lockstep cores;
  auto* thing = new Thing(kEager);
  CHECK(thing->unique());
  thing->unref();
  CHECK(thing->expired() && !thing->try_ref());
  Lockstep::run(2);
  CHECK(thing->intact);
  Lockstep::run();
  CHECK(live_allocations() == 0);
}

TEST(deltas_that_are_held_back_still_count) {
  Lockstep lockstep;
  auto* thing = new Thing(kScalable);
  thing->expect_long_life();
  as_core(1, [&] { thing->ref(2); });
  Lockstep::run();
  CHECK(thing->eager_count() == 1);
  thing->unref(2);
  Lockstep::run();
  CHECK(!thing->expired());
  as_core(1, [&] { thing->ref(); });
  thing->unref(2);
  Lockstep::run();
  CHECK(live_allocations() == 0);
}

TEST(two_objects_that_collide_are_not_written) {
  Lockstep lockstep;
  std::map<size_t, Ref<Thing>> by_hash;
  for (;;) {
    auto thing = Ref<Thing>::adopt(new Thing(kScalable));
    Ref<Thing>& other = by_hash[hash_half_word(reinterpret_cast<u64>(thing.get()), 16)];
    if (!other) {
      other = std::move(thing);
      continue;
    }
    for (int turn = 0; turn < 3; turn++) thing->ref(), other->ref();
    for (Thing* each : {thing.get(), other.get()})
      CHECK(each->eager_count() == 1 && each->observe_count() == 4);
    thing->unref(3), other->unref(3);
    break;
  }
}

TEST(idle_cores_hold_nobody_up) {
  as_core(1, epoch::join);
  as_core(1, go_idle);
  (new Thing(kScalable))->unref();
  for (int i = 0; i < 20; i++) epoch::pass();
  CHECK(live_allocations() == 0);
}

TEST(core_with_a_backlog_cannot_go_idle) {
  (new Thing(kEager))->unref();
  CHECK(epoch::has_backlog() && !epoch::try_leave());
}

TEST(transient_zero_frees_nothing) {
  Lockstep cores;
  auto* thing = new Thing(kScalable);
  as_core(1, [&] { thing->ref(); });
  thing->unref();
  Lockstep::run(1);
  Lockstep::run();
  CHECK(!thing->expired());
  as_core(2, [&] { thing->unref(); });
}

// One reference hops between cores that flush in every order, so that the global count keeps
// returning to zero: the dirty zeros of the paper's Figure 1.
TEST(travelling_reference_keeps_its_object) {
  Lockstep cores;
  for (int trial = 0; trial < 2000; trial++) {
    auto* thing = new Thing(kScalable);
    thing->holders = 1;
    for (int step = 0; step < 60; step++) {
      if (one_in(3)) {
        as_core(random_below(kCores), [&] { thing->ref(); });
        as_core(random_below(kCores), [&] { thing->unref(); });
      }
      as_core(random_below(kCores), epoch::pass);
    }
    thing->holders = 0;
    thing->unref();
  }
}

TEST(weak_pointer_revives_an_object_under_review) {
  Lockstep cores;
  for (unsigned delay = 0; delay < 8 * kCores; delay++) {
    std::atomic<Thing*> home;
    home = new Thing(kScalable, &home);
    home.load()->unref();
    for (unsigned turn = 0; turn < delay; turn++) as_core(turn % kCores, epoch::pass);

    Ref<Thing> revived;
    as_core(1, [&] { revived = Ref<Thing>::upgrade(home.load()); });
    CHECK(revived || delay > kCores);
    Lockstep::run();
    CHECK(home == revived.get());
    revived = nullptr;
    Lockstep::run();
    CHECK(!home);
  }
}

TEST(deltas_survive_eviction) {
  Lockstep cores;
  std::vector<Ref<Thing>> things(20000), copies;
  for (Ref<Thing>& thing : things) thing = make_ref<Thing>(kScalable).take();
  as_core(1, [&] { copies = things; });
  as_core(2, [&] { things.clear(); });
  Lockstep::run();
  CHECK(live_allocations() == copies.size());
}

TEST(object_made_eager_again_sees_zero_at_once) {
  Lockstep cores;
  auto* thing = new Thing(kEager);
  thing->make_scalable();
  as_core(1, [&] { thing->ref(); });
  CHECK(thing->begin_eager());
  thing->unref();
  Lockstep::run();
  thing->finish_eager();
  CHECK(!thing->expired());
  thing->unref();
  CHECK(thing->expired());
}

// Cores borrow, upgrade, swap and drop references, change modes, and nap outside the quorum.
TEST(references_race_on_many_cores) {
  std::array<std::atomic<Thing*>, 4> weak{}, strong{};
  auto drop = [](Thing* thing) {
    if (!thing) return;
    CHECK(thing->intact && !thing->expired());
    thing->holders.fetch_sub(1, relaxed);
    thing->unref();
  };
  auto find_or_make = [](std::atomic<Thing*>& home) {
    Borrowed<Thing> seen = home.load(acquire);
    dawdle();
    CHECK(!seen || seen->intact);
    Thing* thing = Ref<Thing>::upgrade(seen).leak();
    if (!thing) {
      thing = new Thing(one_in(2) ? kEager : kScalable, &home);
      if (one_in(2)) thing->expect_long_life();
      home.store(thing, release);
    }
    thing->holders.fetch_add(1, relaxed);
    return thing;
  };
  auto make_eager = [](Thing* thing) {
    if (!thing->begin_eager()) return;
    for (u64 due = epoch::now() + epoch::kGrace; epoch::now() < due; relax()) epoch::pass();
    thing->finish_eager();
  };

  on_every_core([&] {
    for (int step = 0; step < 10000; step++) {
      Thing* thing = one_in(2) ? find_or_make(weak[random_below(weak.size())]) : nullptr;
      if (thing && one_in(8)) thing->make_scalable();
      if (thing && one_in(64)) make_eager(thing);
      if (one_in(2)) epoch::pass();
      drop(one_in(2) ? strong[random_below(strong.size())].exchange(thing) : thing);
      if (one_in(32)) weak[random_below(weak.size())].store(nullptr);
      if (one_in(256)) settle();
      if (one_in(4)) relax();
    }
  });
  for (std::atomic<Thing*>& slot : strong) drop(slot.load());
  settle();
}
