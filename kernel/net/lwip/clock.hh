// What drives one shard's timers. It ticks fast while a connection is awake, and slowly while the
// shard has neighbours or dozing connections to remember. Otherwise it stops.
#pragma once

#include "kernel/sched/work.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/timer.hh"

namespace lwip {

class Shard;

// A timer cannot be started under the shard's lock, so a change of pace goes through a Work.
class Clock final : Timer, Work {
 public:
  explicit Clock(Shard& shard) : shard_(shard) {}

  bool is_running() const { return pace_.load(relaxed) != Pace::kStopped; }
  // The caller of these three is in the shard.
  void hurry() { run_at_least(Pace::kFast); }
  void note_output() { has_sent_ = true, run_at_least(Pace::kSlow); }
  // On the shard's own core, where the timer is to run.
  void restart_if_due() {
    if (std::exchange(must_restart_, false)) queue();
  }

  // Returns when it is next due. At boot, before timers work, it can be called by hand.
  Nanoseconds fire(Nanoseconds now) override;

 private:
  enum class Pace : u8 { kStopped, kSlow, kFast };

  void run_at_least(Pace pace) {
    if (pace_.load(relaxed) < pace) speed_up(pace);
  }
  void speed_up(Pace pace);
  void run() override;
  void tick(Nanoseconds now);
  Pace choose_pace(Nanoseconds now);

  Shard& shard_;
  SpinLock starting_;
  std::atomic<Pace> pace_ = Pace::kStopped;
  bool must_restart_ = false, has_sent_ = false, is_ticking_connections_ = false;
  Nanoseconds last_tick_ = 0, next_tick_ = 0, fast_until_ = 0, running_until_ = 0;
};

}  // namespace lwip
