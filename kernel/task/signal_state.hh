// The parts of a process and of a task that belong to signals and interval timers.
//
// There is no lock over all of a process's signals. Each queue has its own, the actions have one
// for writers, and masks are atomic words. So a thread that changes its mask, or forks, or is sent
// a signal of its own, writes nothing that its siblings read.
#pragma once

#include <linux/signal.h>

#include "kernel/cred/user_account.hh"
#include "kernel/lib/string.hh"
#include "kernel/sched/wait_queue.hh"
#include "kernel/time/timer.hh"

class Task;

// Bit n - 1 stands for signal n.
using SignalSet = u64;
inline constexpr int kLastSignal = 64;

constexpr bool is_signal(int number) { return number >= 1 && number <= kLastSignal; }
constexpr SignalSet signal_set(std::same_as<int> auto... signals) {
  return ((SignalSet{1} << (signals - 1)) | ...);
}

inline constexpr SignalSet kAllSignals = ~SignalSet{0};
inline constexpr SignalSet kUnblockable = signal_set(SIGKILL, SIGSTOP);
inline constexpr SignalSet kStopsByDefault = signal_set(SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU);
inline constexpr SignalSet kIgnoredByDefault = signal_set(SIGCHLD, SIGCONT, SIGURG, SIGWINCH);

// Programs see every byte of a siginfo_t, so each starts from this.
inline siginfo_t blank_signal(int signal, int code) {
  siginfo_t info;
  zero_bytes(&info, sizeof info);
  info.si_signo = signal;
  info.si_code = code;
  return info;
}

// The details of a pending signal. A POSIX timer has one of its own, which it lends to a queue.
class QueuedSignal : Pinned, public SlabAllocated<QueuedSignal> {
 public:
  // Null if the user has `limit` of them already, or if memory is out.
  static QueuedSignal* create(const siginfo_t& info, UserAccount& user, u64 limit);
  // The queue and the timer each call this when they have finished with it.
  void drop();

  int signal() const { return info_.si_signo; }
  bool is_lent() const { return holders_.load(acquire) > 1; }  // pairs with drop()

 private:
  friend class SignalQueue;
  QueuedSignal(const siginfo_t& info, SignalCharge charge)
      : info_(info), charge_(std::move(charge)) {}

  siginfo_t info_;
  SignalCharge charge_;
  std::atomic<u8> holders_ = 1;
  ListLink<QueuedSignal> link_;
  using Chain = List<QueuedSignal, &QueuedSignal::link_>;
  Chain later_;  // of the same number, if this is the oldest
};

// Signals that have been sent and not yet taken. A standard signal is pending at most once, and
// real-time signals queue. Adding or taking one costs the same however many are queued.
class SignalQueue : Pinned {
 public:
  // Sequentially consistent, like a change of mask: of a sender and a thread that unblocks the
  // signal, at least one sees the other.
  SignalSet pending() const { return pending_.load(); }

  // Returns false if the signal merged with one that was pending. EAGAIN if a real-time signal
  // finds that the user has `limit` queued, or no memory.
  Result<bool> add(const siginfo_t& info, UserAccount& user, u64 limit);
  // For a timer's entry, which is in no queue. Returns false if this one is closed.
  bool borrow(QueuedSignal& entry);
  // Faults come first, and then the lowest number.
  std::optional<siginfo_t> take(SignalSet wanted);
  void discard(SignalSet signals);
  void discard_timer_signals();
  // Frees everything, and drops whatever is sent later.
  void close();

 private:
  QueuedSignal* oldest(int signal) const;
  void push(QueuedSignal& entry);
  QueuedSignal* pop(int signal);
  void clear(SignalSet signals) { pending_.store(pending() & ~signals, relaxed); }
  void erase_all(SignalSet signals);

  std::atomic<SignalSet> pending_ = 0;
  QueuedSignal::Chain oldest_;  // one for each pending signal, unless there was no room for it
  SpinLock lock_;
  bool closed_ = false;
};

// Timers on one thread's or process's processor time, in a heap for each way to measure that. The
// lock of the process's ProcessTimers guards them.
using ProcessorTimers = std::array<TimerHeap, 3>;

inline bool is_handler(const sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// What a process does with each signal. Two sets say which signals are caught and which ignored.
// The details are in a table that fork shares, copy-on-write, and that exec drops.
class SignalActions : Pinned {
 public:
  ~SignalActions();

  SignalSet caught() const { return caught_.load(); }
  SignalSet ignored() const { return ignored_.load(); }
  // Ignored on request or by default.
  SignalSet without_effect() const { return ignored() | (kIgnoredByDefault & ~caught()); }

  // Takes no lock.
  sigaction get(int signal) const;
  // Returns the old action.
  Result<sigaction> exchange(int signal, const sigaction& action);
  // The action for a signal that is being delivered. It applies SA_RESETHAND.
  sigaction use(int signal);
  void restore_defaults(SignalSet signals);

  // No other thread is using this object during these two.
  void inherit(const SignalActions& parent);
  void reset_for_exec();

 private:
  class Table;
  class Change;
  sigaction current(int signal) const;
  void read_consistently(auto read) const;

  std::atomic<SignalSet> caught_ = 0, ignored_ = 0;
  std::atomic<Table*> table_ = nullptr;
  std::atomic<u32> version_ = 0;  // odd during a change
  mutable SpinLock lock_;
};

class alignas(kCacheLine) ProcessSignals {
 public:
  // Read often and written seldom.
  SignalActions actions;
  std::atomic<class ProcessTimers*> timers = nullptr;  // made on first use
  // Whether any thread has ever caught, awaited or asked after SIGCHLD. See signal_child_exit().
  std::atomic<bool> watches_children = false;
  std::atomic<bool> stopped = false;
  std::atomic<bool> watches_parent = false;  // a thread has asked for a signal at its end
  SpinLock job_lock;                   // orders stops, continues and the end, and their reports
  std::atomic<u32> continuations = 0;  // how many SIGCONTs have been sent
  std::atomic<SignalSet> ignored_from_timers = 0;  // those timers wait until someone would notice

  alignas(kCacheLine) SignalQueue queue;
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

class alignas(kCacheLine) TaskSignals {
 public:
  // Senders read these. Only the task changes its two sets.
  std::atomic<SignalSet> blocked = 0;
  std::atomic<SignalSet> awaited = 0;  // by sigtimedwait
  std::atomic<bool> must_exit = false;
  std::atomic<u8> parent_death_signal = 0;
  SignalQueue queue;
  SignalSet broadcast_during_fork = 0;  // the membership lock guards it

  // The task's own.
  int fatal_fault = 0;                  // a signal that it can neither handle nor survive
  std::optional<SignalSet> usual_mask;  // while one call runs with another
  AlternateStack alternate_stack;
  Restart restart;
  ProcessorTimers processor_timers;
};
