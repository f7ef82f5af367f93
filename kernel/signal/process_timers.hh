// A process's interval timers and POSIX timers.
#pragma once

#include "kernel/signal/timer_table.hh"

class ProcessTimers final : public Retirable, public SlabAllocated<ProcessTimers> {
 public:
  // Null if the process has never had one. Acquire: pairs with of().
  static ProcessTimers* find(const Process& process) {
    return process.signals.timers.load(acquire);
  }
  // Makes them on first use.
  static Result<ProcessTimers*> of(Process& process);
  explicit ProcessTimers(Process& process) : process_(process) {}
  void destroy();

  Process& process() const { return process_; }

  Result<> create_interval_timer(int which);
  // Returns the ID. With `id_as_value`, that is the signal's value too.
  Result<int> create_posix_timer(Task& creator, Clock clock, SignalTimer::Notice notice,
                                 bool id_as_value);
  // It is a safe point if there are many.
  void delete_posix_timers();

  // `which` is one of setitimer's ITIMER_ constants.
  TimerSlot& interval_slot(int which) { return interval_timers_[which]; }
  // Null if there is no such slot.
  TimerSlot* posix_slot(int id) { return posix_timers_.find(id); }

  void note_delivery(siginfo_t& info);
  // Starts again the timers that found one of the signals ignored.
  void resume(SignalSet signals);
  // Fires those of a thread's or the process's timers on processor time that are due.
  void fire_due(ProcessorTimers& timers, const ResourceUsage& usage);
  // Stops the timers on the time of a thread that is ending.
  void forget(Task& thread);
  void follow_wall_clock();

  // The lock guards the heaps on processor time, of the process and of its threads. A tick looks
  // whether they are empty without it.
  SpinLock processor_lock;
  ProcessorTimers processor_timers;

 private:
  void for_each_timer(auto use);

  Process& process_;
  std::atomic<bool> has_thread_timers_ = false;  // whether any has counted a thread's time
  std::array<TimerSlot, ITIMER_PROF + 1> interval_timers_;
  TimerTable posix_timers_;
};
