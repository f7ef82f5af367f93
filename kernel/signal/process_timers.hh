// A process's interval timers and POSIX timers.
#pragma once

#include "kernel/signal/signal_timer.hh"

class ProcessTimers final : public Retirable, public SlabAllocated<ProcessTimers> {
 public:
  // The first IDs belong to setitimer, and are its ITIMER_ constants.
  static constexpr int kFirstPosixTimer = 3;

  // Null if the process has never had one. Acquire: pairs with of().
  static ProcessTimers* find(const Process& process) {
    return process.signals.timers.load(acquire);
  }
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
    auto table = table_.lock();
    if (!table->at(slot)) return Error(EINVAL);
    return use(*table->at(slot));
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

  ProcessorTimers processor_timers;  // a tick looks whether they are empty without the lock

 private:
  struct Table {
    HeapArray<SignalTimer*> slots;
    size_t lowest_free = kFirstPosixTimer;  // no free slot is lower

    SignalTimer* at(i64 slot) const {
      return static_cast<u64>(slot) < slots.size() ? slots[slot] : nullptr;
    }
  };

  Result<> install(Table& table, size_t slot, Clock clock, const SignalTimer::Notice& notice,
                   QueuedSignal* entry = nullptr);
  void delete_from(size_t first);

  Process& process_;
  Guarded<Table> table_;  // its lock also guards the timers, and the heaps on processor time
};
