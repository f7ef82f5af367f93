// One-shot timers on the monotonic clock. Each core has its own heap of them.
#pragma once

#include "kernel/lib/hook.hh"
#include "kernel/time/clock.hh"

class Timer : Pinned {
 public:
  // The timer must not be running, and its owner keeps calls to these two apart. It may fire up
  // to `slack` late, if that saves an interrupt.
  void start(Nanoseconds deadline, u64 slack = 0);
  // On return fire() is not running and will not run. Hold no lock that fire() takes.
  void cancel();

  // kForever if the timer is not running.
  Nanoseconds deadline() const { return deadline_.load(relaxed); }

 protected:
  ~Timer() = default;
  // Runs in the timer interrupt, under the heap's lock, so it must not start or cancel a timer.
  // Returns a later deadline to fire again, or kForever.
  virtual Nanoseconds fire(Nanoseconds now) = 0;

 private:
  friend class TimerHeap;
  std::atomic<Nanoseconds> deadline_ = kForever;
  unsigned core_ = 0;
  Timer* child_ = nullptr;
  Timer* sibling_ = nullptr;
  Timer** referrer_ = nullptr;  // the pointer that leads here
};

// A pairing heap (Fredman and others, 1986). Most timers are cancelled soon, and for those both
// operations take constant time.
class TimerHeap : Pinned {
 public:
  bool empty() const { return !root_; }
  Timer* first() const { return root_; }
  Nanoseconds earliest() const { return root_ ? root_->deadline() : kForever; }

  void insert(Timer& timer, Nanoseconds deadline);
  void remove(Timer& timer);
  // However many are due, it returns soon. The result says whether it has fired them all.
  bool fire_due(Nanoseconds now);

 private:
  static void attach(Timer*& place, Timer* timer);
  static Timer* meld(Timer* first, Timer* second);
  static Timer* meld_siblings(Timer* next);
  void unlink(Timer& timer);

  Timer* root_ = nullptr;
};

// The wall clock has been set, so timers that follow it must move.
inline HookList<void()> clock_set_hooks;

// Makes sure that this core has a timer interrupt no later than `deadline`. It takes no lock.
void interrupt_by(Nanoseconds deadline);
// Fires this core's timers that are due, and sets the hardware for the next or for `next_tick`.
void run_timers(Nanoseconds now, Nanoseconds next_tick);
