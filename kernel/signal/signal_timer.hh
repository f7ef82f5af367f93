// A timer that sends a signal.
//
// On real time it is in a core's heap. On processor time it is in a heap of the thread or process
// whose time that is, which their ticks examine.
//
// Having fired, it is in no heap until its signal is taken, and the expiries between are counted
// then. So each firing costs the program a delivery, and a timer that it neglects costs nothing.
#pragma once

#include "kernel/task/clock_id.hh"
#include "kernel/time/timer.hh"

struct TimerSetting {
  Nanoseconds value = 0;  // until the next expiry; zero if the timer is off
  Nanoseconds interval = 0;
};

class ProcessTimers;

// The caller of each method holds the lock of its slot. One that is const may also run without, if
// its result is then checked.
class SignalTimer final : public Timer, Retirable, public SlabAllocated<SignalTimer> {
 public:
  struct Notice {
    int signal = 0;  // none if zero
    int thread = 0;  // the process if zero
    sigval_t value{};
  };

  // A POSIX timer has an entry for its signal, and takes it over. An interval timer has none.
  SignalTimer(ProcessTimers& owner, Clock clock, const Notice& notice, QueuedSignal* entry)
      : owner_(owner),
        clock_(clock),
        signal_(notice.signal),
        thread_(notice.thread),
        entry_(entry) {}
  // Stops it at once, and frees it when no reader can have it.
  void destroy();

  TimerSetting get() const;
  // Whether set() would change nothing.
  bool is_set_to(TimerSetting setting, bool absolute) const;
  // ESRCH if its clock is that of a thread that has ended.
  Result<> set(TimerSetting setting, bool absolute);
  void follow_wall_clock();
  // Its signal is being taken.
  void note_delivery(siginfo_t& info);
  // If it sends one of these, they are no longer ignored.
  void resume(SignalSet signals);

  int last_overrun = 0;

 private:
  ~SignalTimer() override = default;
  Nanoseconds fire(Nanoseconds time) override;
  Nanoseconds now() const;
  i64 advance(Nanoseconds now);
  bool send();
  void expire(Nanoseconds now);
  void restart();
  TimerHeap* processor_heap() const;
  void arm(Nanoseconds earliest = 0);
  void disarm();
  Nanoseconds next_deadline() const { return Deadline{expiry_, on_wall_}.monotonic(); }

  ProcessTimers& owner_;
  Clock clock_;
  int signal_, thread_;
  QueuedSignal* entry_;
  TimerHeap* heap_ = nullptr;  // of a timer on processor time, while it is in one
  // A relative timer on the wall clock counts monotonic time, so that setting the clock spares it.
  bool on_wall_ = false;
  bool awaits_delivery_ = false;
  i64 overruns_ = 0;  // for that delivery
  std::atomic<Nanoseconds> interval_ = 0, expiry_ = kForever;
};
