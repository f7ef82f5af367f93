// What a process does with each signal.
//
// The actions are in a table with a line and a lock for each, which fork shares copy-on-write and
// exec drops. Readers take no lock.
#pragma once

#include <linux/signal.h>

#include "kernel/lib/result.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/task/signal_set.hh"

inline bool is_handler(const sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

enum class SignalEffect : u8 { kNone, kHandler, kStop, kEnd };

inline SignalEffect effect_of(int signal, __sighandler_t handler) {
  if (handler == SIG_IGN) return SignalEffect::kNone;
  if (handler != SIG_DFL) return SignalEffect::kHandler;
  if (signal_set(signal) & kIgnoredByDefault) return SignalEffect::kNone;
  return signal_set(signal) & kStopsByDefault ? SignalEffect::kStop : SignalEffect::kEnd;
}
constexpr bool stops_or_ends(SignalEffect effect) { return effect >= SignalEffect::kStop; }

class SignalActions : Pinned {
 public:
  ~SignalActions();

  sigaction get(int signal) const;
  __sighandler_t handler(int signal) const;
  // These two read every action.
  SignalSet caught() const;
  SignalSet ignored() const;
  // It is the same for two processes only if they share their actions.
  const void* identity() const;

  // Returns the old action.
  Result<sigaction> exchange(int signal, const sigaction& action);
  // The action for a signal that is being delivered. It applies SA_RESETHAND, which may need
  // memory.
  Result<sigaction> use(int signal);

  // No other thread is using this object during these four.
  // If the parent shares its actions, so does this until unshare().
  void inherit(const SignalActions& parent);
  // From now on a change to either is a change to both, as for CLONE_SIGHAND.
  Result<> share(SignalActions& parent);
  Result<> unshare();
  // Signals that are ignored stay so, except for `to_default`.
  void reset_for_exec(SignalSet to_default = 0);

 private:
  class Table;
  __sighandler_t handler_without_table(int signal) const {
    return ignored_without_table_.load(relaxed) & signal_set(signal) ? SIG_IGN : SIG_DFL;
  }
  Result<sigaction> update(int signal, auto change);
  Result<> make_own_table();

  std::atomic<Table*> table_ = nullptr;
  std::atomic<SignalSet> ignored_without_table_ = 0;
  mutable SpinLock lock_;  // for freezing the table, and for replacing it
};
