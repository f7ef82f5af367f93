// The parts of a process and of a task that belong to signals and interval timers.
//
// There is no lock over all of a process's signals. Each queue has its own, the actions have one
// for writers, and masks are atomic words. So a thread that changes its mask, or forks, or is sent
// a signal of its own, writes nothing that its siblings read.
#pragma once

#include <linux/signal.h>

#include "kernel/lib/string.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"
#include "kernel/sync/refcache.hh"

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

// Signals that have been sent and not yet taken. A standard signal is pending at most once, and
// real-time signals queue.
class SignalQueue : Pinned {
 public:
  // Sequentially consistent, like a change of mask: of a sender and a thread that unblocks the
  // signal, at least one sees the other.
  SignalSet pending() const { return pending_.load(); }

  // Returns false if the signal merged with one that was pending. EAGAIN if a real-time signal
  // finds `limit` entries here, or no memory.
  Result<bool> add(const siginfo_t& info, u64 limit);
  // Faults come first, and then the lowest number.
  std::optional<siginfo_t> take(SignalSet wanted);
  void discard(SignalSet signals);
  // Frees everything, and drops whatever is sent later.
  void close();

 private:
  struct Entry : SlabAllocated<Entry> {
    siginfo_t info;
    ListLink<Entry> link;
  };
  bool merge(const siginfo_t& info);
  Entry* find(int signal, Entry* from) const;
  void erase(Entry& entry);
  void erase_all(SignalSet signals);

  std::atomic<SignalSet> pending_ = 0;
  List<Entry, &Entry::link> entries_;  // a pending signal has none if memory was out
  SpinLock lock_;
  u32 length_ : 31 = 0;
  u32 closed_ : 1 = false;
};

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
  std::atomic<u8> parent_death_signal = 0;
  SpinLock job_lock;                   // orders stops and continues, and their reports
  std::atomic<u32> continuations = 0;  // how many SIGCONTs have been sent

  alignas(kCacheLine) SignalQueue queue;
  WaitQueue arrivals;  // of a signal for the process or any of its threads, for signalfd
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
  SignalQueue queue;

  // The task's own.
  int fatal_fault = 0;                  // a signal that it can neither handle nor survive
  std::optional<SignalSet> usual_mask;  // while one call runs with another
  AlternateStack alternate_stack;
  Restart restart;
};
