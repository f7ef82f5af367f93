// Signals that have been sent and not yet taken.
#pragma once

#include <linux/signal.h>

#include "kernel/cred/user_account.hh"
#include "kernel/lib/list.hh"
#include "kernel/lib/string.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/task/signal_set.hh"

// The fields that have a meaning all lie within this much of a siginfo_t, as on Linux.
inline constexpr size_t kInfoBytes = 48;

// Programs see every byte of a siginfo_t, so each starts from this.
inline void make_blank(siginfo_t& info, int signal, int code) {
  zero_bytes(&info, sizeof info);
  info.si_signo = signal;
  info.si_code = code;
}
inline siginfo_t blank_signal(int signal, int code) {
  siginfo_t info;
  make_blank(info, signal, code);
  return info;
}

// The details of a pending signal. A POSIX timer has one of its own, which it lends to a queue.
class QueuedSignal : Pinned, public SlabAllocated<QueuedSignal> {
 public:
  // Null if the user has `limit` of them already, or if memory is out.
  static QueuedSignal* create(const siginfo_t& info, UserAccount& user, u64 limit);
  // The queue and the timer each call this when they have finished with it.
  void drop();

  int signal() const { return info_.signal; }
  bool is_lent() const { return holders_.load(acquire) > 1; }  // pairs with drop()

 private:
  friend class SignalQueue;
  QueuedSignal(const siginfo_t& info, SignalCharge charge)
      : info_(load_unaligned<Info>(&info)), charge_(std::move(charge)) {}

  struct Info {
    int signal, error, code, unused;
    std::array<u64, 4> details;
  };
  static_assert(sizeof(Info) == kInfoBytes);

  Info info_;
  SignalCharge charge_;
  std::atomic<u8> holders_ = 1;
  ListLink<QueuedSignal> link_;
  using Chain = List<QueuedSignal, &QueuedSignal::link_>;
  Chain later_;  // of the same number, if this is the oldest
};

// The pending signals of one lane. A standard signal is pending at most once, and real-time signals
// queue. Adding or taking one costs the same however many are queued.
class SignalQueue : Pinned {
 public:
  // Sequentially consistent, like a change of mask: of a sender and a thread that unblocks the
  // signal, at least one sees the other.
  SignalSet pending() const { return pending_.load(); }
  // Whether sending the signal again would add nothing. It writes nothing.
  bool would_merge(int signal) const {
    if (signal >= SIGRTMIN || !(pending() & signal_set(signal))) return false;
    // Whoever takes the signal must see what the sender has stored. Pairs with pop().
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return pending() & signal_set(signal);
  }

  // Returns false if the signal merged with one that was pending. EAGAIN if a real-time signal
  // finds that the user has `limit` queued, or no memory.
  Result<bool> add(const siginfo_t& info, UserAccount& user, u64 limit);
  // For a timer's entry, which is in no queue. Returns false if this one is closed.
  bool borrow(QueuedSignal& entry);
  // Returns false if the signal is not pending.
  bool take(int signal, siginfo_t& info);
  // Calls visit(const siginfo_t&) for the signal's entries, under the lock, until it returns false.
  void for_each_entry(int signal, auto visit) {
    Holding holding(lock_);
    QueuedSignal* first = oldest(signal);
    siginfo_t info = blank_signal(signal, 0);
    for (QueuedSignal* entry = first; entry;) {
      copy_bytes(&info, &entry->info_, kInfoBytes);
      if (!visit(info)) return;
      entry = entry == first ? first->later_.front() : QueuedSignal::Chain::after(entry);
    }
  }
  // Returns those for which a timer may have been waiting.
  SignalSet discard(SignalSet signals);
  void discard_timer_signals();
  // Frees everything, and drops whatever is sent later.
  void close();

 private:
  QueuedSignal* oldest(int signal) const;
  void push(QueuedSignal& entry);
  QueuedSignal* pop(int signal);
  SignalSet erase_all(SignalSet signals);

  std::atomic<SignalSet> pending_ = 0;
  QueuedSignal::Chain oldest_;  // one for each pending signal, unless there was no room for it
  SpinLock lock_;
  bool closed_ = false;
};

// All that is pending for a thread or a process.
class PendingSignals : public SignalLanes<SignalQueue> {
 public:
  // It reads only the lanes of `among`.
  SignalSet pending(SignalSet among = kAllSignals) const {
    SignalSet found = 0;
    for_each_number(among, [&](unsigned lane) { found |= numbered(lane).pending(); });
    return found & among;
  }

  // The same for two queues at once.
  SignalSet pending_here_or_in(const PendingSignals& other, SignalSet among) const {
    SignalSet found = 0;
    for_each_number(among, [&](unsigned lane) {
      found |= numbered(lane).pending() | other.numbered(lane).pending();
    });
    return found & among;
  }

  // Faults come first, and then the lowest number. Returns false if none is pending.
  bool take(SignalSet wanted, siginfo_t& info) {
    constexpr SignalSet kFaults = signal_set(SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGSYS);
    while (SignalSet ready = pending(wanted)) {
      int signal = std::countr_zero(ready & kFaults ? ready & kFaults : ready) + 1;
      if (of(signal).take(signal, info)) return true;
    }
    return false;
  }

  // These three are as for one lane.
  SignalSet discard(SignalSet signals) {
    SignalSet from_timers = 0;
    for_each(pending(signals), [&](SignalQueue& queue) { from_timers |= queue.discard(signals); });
    return from_timers;
  }
  void discard_timer_signals() {
    for_each(pending(), [](SignalQueue& queue) { queue.discard_timer_signals(); });
  }
  void close() {
    for_each(kAllSignals, [](SignalQueue& queue) { queue.close(); });
  }
};
