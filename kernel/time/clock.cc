#include "kernel/time/clock.hh"

ClockPage clock_page;

namespace {
Timestamp timestamp_at(Nanoseconds wall) { return make_timestamp(wall / kSecond, wall % kSecond); }
}  // namespace

void set_wall_clock(Nanoseconds now) {
  clock_page.wall_offset.store(now - monotonic_now());
  clock_page.coarse_wall.store(timestamp_at(now));
}

// Many cores tick, but the line is written at most twice in a tick.
void update_coarse_clock(Nanoseconds monotonic) {
  Timestamp shown = clock_page.coarse_wall.load(acquire);  // pairs with set_wall_clock()
  Nanoseconds now = monotonic + wall_clock_offset();
  if (now - since_1970(shown) < kTick / 2) return;
  clock_page.coarse_wall.compare_exchange_strong(shown, timestamp_at(now));
}

void spin_for(Nanoseconds duration) {
  for (Nanoseconds end = monotonic_now() + duration; monotonic_now() < end;) continue;
}
