// The clocks that a program can name, and deadlines on them.
#pragma once

#include "kernel/task/task.hh"
#include "kernel/time/units.hh"

class Clock {
 public:
  enum class Kind : u8 { kMonotonic, kWall, kProcess, kThread };
  // How a processor-time clock counts. The values are those in Linux's clock IDs.
  enum class Measure : u8 { kSampled, kSampledUser, kExact };

  constexpr Clock() = default;
  explicit constexpr Clock(Kind kind, int owner = 0, Measure measure = Measure::kExact)
      : kind_(kind), measure_(measure), owner_(owner) {}
  // EINVAL for an unknown clock.
  static Result<Clock> named(const Task& caller, int id);
  // Also EOPNOTSUPP for a clock that can only be read.
  static Result<Clock> for_waiting(const Task& caller, int id);
  // Whether the ID has the form of a processor clock's that names a process or a thread.
  static bool has_owner(int id);

  // Whether waiting on it is for root alone. The machine is never suspended, so that is all.
  static bool wakes_machine(int id) {
    return id == CLOCK_REALTIME_ALARM || id == CLOCK_BOOTTIME_ALARM;
  }
  static Nanoseconds measured(const ResourceUsage& usage, Measure measure);

  Kind kind() const { return kind_; }
  Measure measure() const { return measure_; }
  bool counts_processor_time() const { return kind_ >= Kind::kProcess; }
  // The process or thread, of a processor-time clock.
  int owner() const { return owner_; }
  Nanoseconds resolution() const { return coarse_ || measure_ != Measure::kExact ? kTick : 1; }

  // EINVAL if the owner is gone.
  Result<Nanoseconds> read() const;

 private:
  Result<Nanoseconds> read_processor_time() const;

  Kind kind_ = Kind::kMonotonic;
  Measure measure_ = Measure::kExact;
  bool coarse_ = false;
  int owner_ = 0;
};

// A moment on the monotonic clock, or on the wall clock, which may be set in the meantime.
struct Deadline {
  Nanoseconds time = kForever;
  bool on_wall = false;

  static Deadline after(Nanoseconds duration) { return {later_by(monotonic_now(), duration)}; }
  Nanoseconds monotonic() const {
    return on_wall && time != kForever ? time - std::max<i64>(wall_clock_offset(), 0) : time;
  }
};

// Sleeps until `done()`. Fails with ERESTARTSYS or ETIMEDOUT.
Result<> sleep_for_condition(auto done, Deadline deadline) {
  for (;;) {
    Nanoseconds until = deadline.monotonic();
    auto done_or_moved = [&] { return done() || deadline.monotonic() != until; };
    TRY(sleep_for_condition(done_or_moved, until, Interrupt::kAnySignal));
    if (done()) return {};
  }
}
