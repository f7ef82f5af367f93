// A process's interval timers and POSIX timers, which send it signals.
//
// Timers on real time are in a core's heap. Timers on processor time are examined at each tick of
// the process's threads.
#pragma once

#include "kernel/time/clock_id.hh"
#include "kernel/time/timer.hh"

struct TimerSetting {
  Nanoseconds value = 0;  // until the next expiry; zero if the timer is off
  Nanoseconds interval = 0;
};

class SignalTimer final : Timer, public SlabAllocated<SignalTimer> {
 public:
  struct Notice {
    int signal = 0;  // none if zero
    int code = SI_KERNEL;
    int thread = 0;  // the process if zero
    int id = 0;
    sigval_t value{};
  };

  SignalTimer(Process& process, Clock clock, const Notice& notice)
      : process_(process), clock_(clock), notice_(notice) {}
  ~SignalTimer() { cancel(); }

  TimerSetting get() const;
  void set(TimerSetting setting, bool absolute);
  bool needs_ticks() const { return clock_.counts_processor_time() && expiry_ != kForever; }
  void tick();
  void follow_wall_clock();
  // Its signal is being taken, and also stands for the expiries that have not yet fired.
  void note_delivery(siginfo_t& info);

  int last_overrun = 0;

 private:
  Nanoseconds fire(Nanoseconds monotonic) override;
  Nanoseconds now() const;
  i64 advance(Nanoseconds now);
  bool expire(Nanoseconds now);
  Nanoseconds next_deadline() const { return Deadline{expiry_, on_wall_}.monotonic(); }

  Process& process_;
  Clock clock_;
  Notice notice_;
  // A relative timer on the wall clock counts monotonic time, so that setting the clock spares it.
  bool on_wall_ = false;
  Nanoseconds interval_ = 0;
  std::atomic<Nanoseconds> expiry_ = kForever;
};

class ProcessTimers final : public Retirable, public SlabAllocated<ProcessTimers> {
 public:
  // The first IDs belong to setitimer, and are its ITIMER_ constants.
  static constexpr int kFirstPosixTimer = 3;

  // Makes them on first use.
  static Result<ProcessTimers*> of(Process& process);
  explicit ProcessTimers(Process& process) : process_(process) {}
  void destroy();

  Result<> create_interval_timer(int which);
  // Returns the ID that programs use. With `id_as_value`, that is the signal's value too.
  Result<int> create_posix_timer(Clock clock, SignalTimer::Notice notice, bool id_as_value);
  Result<> delete_posix_timer(int id);
  void delete_posix_timers();

  // Returns use(SignalTimer&), or EINVAL if the slot is empty.
  template <class Use>
  auto with_timer(i64 slot, Use use) -> Result<std::invoke_result_t<Use, SignalTimer&>> {
    Holding holding(lock_);
    if (!find(slot)) return Error(EINVAL);
    AtExit then([&] { note_setting(*find(slot)); });
    return use(*find(slot));
  }
  static i64 posix_slot(int id) { return id < 0 ? -1 : i64{id} + kFirstPosixTimer; }

  void note_delivery(siginfo_t& info);
  void tick();
  void follow_wall_clock();

 private:
  SignalTimer* find(i64 slot) const {
    return static_cast<u64>(slot) < slots_.size() ? slots_[slot] : nullptr;
  }
  Result<> install(size_t slot, Clock clock, const SignalTimer::Notice& notice);
  void delete_from(size_t first);
  void note_setting(const SignalTimer& timer) {
    if (timer.needs_ticks()) needs_ticks_.store(true, relaxed);
  }

  Process& process_;
  SpinLock lock_;
  std::atomic<bool> needs_ticks_ = false;
  HeapArray<SignalTimer*> slots_;
  size_t lowest_free_ = kFirstPosixTimer;  // no free slot is lower
};
