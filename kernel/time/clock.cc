#include "kernel/time/clock.hh"

#include "kernel/arch/core.hh"

ClockPage clock_page;

void set_wall_clock(Nanoseconds now) {
  clock_page.wall_offset.store(now - monotonic_now());
  clock_page.coarse_wall.store(now);
}

// Many cores tick, but the line is written at most twice in a tick.
void update_coarse_clock(Nanoseconds monotonic) {
  Nanoseconds shown = clock_page.coarse_wall.load(acquire);
  Nanoseconds now = monotonic + wall_clock_offset();
  if (now - shown >= kTick / 2) clock_page.coarse_wall.compare_exchange_strong(shown, now);
}

void spin_for(Nanoseconds duration) {
  for (Nanoseconds end = monotonic_now() + duration; monotonic_now() < end;) relax();
}
