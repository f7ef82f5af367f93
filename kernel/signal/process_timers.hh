// A process's interval timers and POSIX timers.
#pragma once

#include "kernel/signal/signal_timer.hh"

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
  Result<int> create_posix_timer(const Task& creator, Clock clock, SignalTimer::Notice notice,
                                 bool id_as_value);
  Result<> delete_posix_timer(int id);
  void delete_posix_timers();

  // Returns the Result of use(SignalTimer&), or EINVAL if the slot is empty.
  template <class Use>
  auto with_timer(i64 slot, Use use) -> std::invoke_result_t<Use, SignalTimer&> {
    Holding holding(lock_);
    if (!find(slot)) return Error(EINVAL);
    return use(*find(slot));
  }
  static i64 posix_slot(int id) { return id < 0 ? -1 : i64{id} + kFirstPosixTimer; }

  void note_delivery(siginfo_t& info);
  // Starts again the timers that found one of the signals ignored.
  void resume(SignalSet signals);
  // Fires those of a thread's or the process's timers on processor time that are due.
  void fire_due(ProcessorTimers& timers, const ResourceUsage& usage);
  // Stops the timers on the time of a thread that is ending.
  void forget(Task& thread);
  void follow_wall_clock();

  ProcessorTimers processor_timers;

 private:
  SignalTimer* find(i64 slot) const {
    return static_cast<u64>(slot) < slots_.size() ? slots_[slot] : nullptr;
  }
  Result<> install(size_t slot, Clock clock, const SignalTimer::Notice& notice,
                   QueuedSignal* entry = nullptr);
  void delete_from(size_t first);

  Process& process_;
  SpinLock lock_;
  HeapArray<SignalTimer*> slots_;
  size_t lowest_free_ = kFirstPosixTimer;  // no free slot is lower
};
