// The parts of a process and of a task that belong to signals and interval timers.
//
// There is no lock over all of a process's signals, and no word that stands for them all. A sender
// touches its signal's action, and its signal's lane in the receivers. So does a thread that
// blocks, unblocks or takes that signal.
#pragma once

#include <linux/signal.h>

#include "kernel/sched/wait_queue.hh"
#include "kernel/task/signal_actions.hh"
#include "kernel/task/signal_queue.hh"
#include "kernel/time/timer.hh"

class Task;

// Timers on one thread's or process's processor time, in a heap for each way to measure that. A
// lock in the process's ProcessTimers guards them.
using ProcessorTimers = std::array<TimerHeap, 3>;

class alignas(kCacheLine) ProcessSignals {
 public:
  // Read often and written seldom.
  SignalActions actions;
  std::atomic<class ProcessTimers*> timers = nullptr;  // made on first use
  // Whether any thread has ever caught, awaited or asked after SIGCHLD. See signal_child_exit().
  std::atomic<bool> watches_children = false;
  std::atomic<bool> stopped = false;
  u8 stop_signal = 0;                        // the latest, under job_lock
  std::atomic<bool> watches_parent = false;  // a thread has asked for a signal at its end
  SpinLock job_lock;                   // orders stops, continues and the end, and their reports
  std::atomic<u32> continuations = 0;  // how many SIGCONTs have been sent
  std::atomic<u32> stops = 0;          // and how many signals have stopped it
  std::atomic<SignalSet> ignored_from_timers = 0;  // those timers wait until someone would notice

  PendingSignals queue;

  WaitQueue arrivals;  // of a signal for the process or any of its threads, for signalfd
  std::atomic<u32> acting_by_default = 0;  // threads that may be stopping or ending the process
};

// How restart_syscall resumes a call that failed with ERESTART_RESTARTBLOCK.
struct Restart {
  Result<long> (*resume)(Task&, const Restart&) = nullptr;
  Nanoseconds deadline = 0;
  std::array<u64, 4> arguments{};
};

struct AlternateStack {
  u64 base = 0, size = 0;
  bool disarms = false;  // SS_AUTODISARM

  bool contains(u64 stack_pointer) const {
    return stack_pointer > base && stack_pointer - base <= size;
  }
  bool in_use(u64 stack_pointer) const { return !disarms && contains(stack_pointer); }
  // As sigaltstack gives and takes it, for a program whose stack pointer is as stated.
  void describe(stack_t& description, u64 stack_pointer) const;
  Result<> change(const stack_t& wanted, u64 stack_pointer);
};

// A thread's mask, as senders see it. Only the thread changes the two sets, and they are right only
// for this lane's signals.
struct MaskLane {
  std::atomic<SignalSet> blocked = 0;
  std::atomic<SignalSet> awaited = 0;  // by sigtimedwait
};

// A signal that a thread has caused itself, and will handle before it runs the program again.
struct SignalInHand {
  int signal = 0;  // none if zero
  int code = 0;
  u64 origin = 0;  // a siginfo_t's first word of details: the sender, or the address of a fault
};

// What else takes a task off its usual paths. The bits share a byte, so one test covers them all.
struct Demand {
  static constexpr u8 kExit = 1;
  static constexpr u8 kPause = 2;  // to keep still for a core dump, and then to exit
  static constexpr u8 kTrap = 4;   // to stop for its tracer
  static constexpr u8 kTraced = 8;
  static constexpr u8 kTracing = 16;   // it may have tracees to release
  static constexpr u8 kRequests = 32;  // to run requests of its own: see kernel/uring
  static constexpr u8 kFiltered = 64;  // see kernel/seccomp

  static constexpr u8 kFatal = kExit | kPause;
  static constexpr u8 kOnReturn =
      kFatal | kRequests | kTraced | kFiltered;  // these matter on the way to user mode
};

class alignas(kCacheLine) TaskSignals {
 public:
  // For any core.
  bool blocks(int signal) const { return masks.of(signal).blocked.load() & signal_set(signal); }
  bool awaits(int signal) const { return masks.of(signal).awaited.load() & signal_set(signal); }
  bool has(u8 any_of) const { return demands.load() & any_of; }
  void demand(u8 bits) {
    if (~demands.load() & bits) demands.fetch_or(bits);
  }
  void drop(u8 bits) {
    if (has(bits)) demands.fetch_and(~bits);
  }
  // For the task itself. A sender may see the old mask until the task's next fence.
  void store_mask(SignalSet mask) {
    masks.for_each(blocked.load(relaxed) ^ mask,
                   [&](MaskLane& lane) { lane.blocked.store(mask, relaxed); });
    blocked.store(mask, relaxed);
  }

  SignalLanes<MaskLane> masks;
  PendingSignals queue;

  // Whoever writes these two alerts the task. The rest of their line is seldom used.
  std::atomic<SignalSet> offered = 0;  // it looks for no other signals
  std::atomic<u8> demands = 0;
  std::atomic<u8> parent_death_signal = 0;
  std::atomic<u32> excused_stop = 0;  // the stop of its process that its tracer has been told of
  Restart restart;

  // The task's own.
  alignas(kCacheLine) std::atomic<SignalSet> blocked = 0;
  std::optional<SignalSet> usual_mask;  // while one call runs with another
  SignalInHand in_hand;
  int fatal_fault = 0;                  // a signal that it can neither handle nor survive
  u32 timer_probes = 0;                 // how many IDs it has tried for new timers
  SignalSet broadcast_during_fork = 0;  // the membership lock guards it
  AlternateStack alternate_stack;
  ProcessorTimers processor_timers;
};
