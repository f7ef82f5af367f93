#include "kernel/net/lwip/clock.hh"

#include <lwip/timeouts.h>

#include "kernel/net/lwip/shard.hh"

namespace lwip {
namespace {

constexpr Nanoseconds kRestingTick = 500 * kMillisecond;  // the shortest period of all but TCP
constexpr Nanoseconds kStaysFast = kSecond, kRemembersNeighbours = 60 * kSecond;

}  // namespace

void Clock::speed_up(Pace pace) {
  pace_.store(pace, relaxed);
  must_restart_ = true;
  shard_.input.is_served_here() ? restart_if_due() : shard_.input.interrupt();
}

void Clock::run() {
  Holding holding(starting_);
  cancel();
  start(monotonic_now());
}

Clock::Pace Clock::choose_pace(Nanoseconds now) {
  if (shard_.connections.any_awake()) fast_until_ = now + kStaysFast;
  if (std::exchange(has_sent_, false)) running_until_ = now + kRemembersNeighbours;
  if (now < fast_until_) return Pace::kFast;
  bool remembers = now < running_until_ || shard_.connections.any_dozing();
  return remembers || shard_.is_primary() || shard_.input.must_be_polled() ? Pace::kSlow
                                                                           : Pace::kStopped;
}

void Clock::tick(Nanoseconds now) {
  // The first of lwIP's timers is TCP's.
  for (const lwip_cyclic_timer& timer :
       std::span(&own(lwip_cyclic_timers[0]), lwip_num_cyclic_timers).subspan(1)) {
    Nanoseconds period = timer.interval_ms * kMillisecond;
    if (now / period != last_tick_ / period) timer.handler();
  }
  last_tick_ = now;
  if (shard_.is_primary()) shard_.review_settings();
  pace_.store(choose_pace(now), relaxed);
  if (!is_running()) shard_.forget_neighbours();
}

// However many connections are awake, their timers take about a fifth of the core at most.
Nanoseconds Clock::fire(Nanoseconds) {
  InShard entered(shard_);
  Nanoseconds now = monotonic_now();  // no earlier than any time that the shard has seen
  bool is_due = now >= next_tick_ || (pace_ == Pace::kFast && now >= last_tick_ + kFastTick);
  if (is_due || is_ticking_connections_) is_ticking_connections_ = shard_.connections.tick(now);
  if (is_due) tick(now);
  next_tick_ = last_tick_ + (pace_ == Pace::kFast ? kFastTick : kRestingTick);
  Nanoseconds next = is_running() ? next_tick_ : kForever;
  if (is_ticking_connections_) next = now + 5 * (monotonic_now() - now);
  return shard_.input.must_be_polled() ? std::min(next, shard_.input.poll_by_clock()) : next;
}

}  // namespace lwip
