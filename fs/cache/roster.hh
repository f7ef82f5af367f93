// A set of counted objects that can be walked with sleeps in between. Each core lists those that it
// has added, so that adding shares no line. The roster counts no references.
#pragma once

#include "kernel/sched/mutex.hh"

template <class T>
struct RosterPlace {
  static constexpr unsigned kNowhere = kMaxCores;
  T& member;
  ListLink<RosterPlace> link;
  unsigned core = kNowhere;
};

template <class T>
class Roster : Pinned {
  using Place = RosterPlace<T>;

 public:
  // The member keeps calls to these two apart. Neither does anything twice.
  void add(Place& place) {
    if (place.core != Place::kNowhere) return;
    auto shard = shards_[place.core = this_core()].members.lock();
    shard->places.push_back(&place);
    shard->count++;
  }
  void remove(Place& place) {
    if (place.core == Place::kNowhere) return;
    auto shard = shards_[std::exchange(place.core, Place::kNowhere)].members.lock();
    shard->places.remove(&place);
    shard->count--;
  }

  bool empty() {
    return std::ranges::all_of(std::span(shards_).first(core_count()),
                               [](Shard& shard) { return shard.members.lock()->count == 0; });
  }

  // Calls visit(T&), which may sleep, at least once for each that is a member throughout.
  void for_each(auto visit) {
    Holding alone(walking_);
    for (Shard& shard : std::span(shards_).first(core_count())) {
      for (size_t left = shard.members.lock()->count; left > 0; left--, yield_point()) {
        if (Ref<T> member = rotate(shard)) visit(*member);
      }
    }
  }

 private:
  struct Members {
    List<Place, &Place::link> places;
    size_t count = 0;
  };
  struct alignas(kCacheLine) Shard {
    Guarded<Members> members;
  };

  // Sends the first member to the back, and returns it unless it has expired.
  static Ref<T> rotate(Shard& shard) {
    auto members = shard.members.lock();
    Place* place = members->places.pop_front();
    if (!place) return nullptr;
    members->places.push_back(place);
    return Ref<T>::upgrade(&place->member);
  }

  std::array<Shard, kMaxCores> shards_;
  Mutex walking_;
};
