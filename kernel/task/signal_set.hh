// Sets of signals, and state that is divided among cache lines by signal number.
#pragma once

#include <linux/signal.h>

#include "kernel/lib/base.hh"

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
inline constexpr SignalSet kDumpsByDefault = signal_set(SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS,
                                                        SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS);
inline constexpr SignalSet kIgnoredByDefault = signal_set(SIGCHLD, SIGCONT, SIGURG, SIGWINCH);

// Calls on different signals commute, but a line for each of the 64 would cost every thread a page.
// So the signals are dealt in turn to a few lanes, and meet only if they share one.
template <class Lane>
class SignalLanes : Pinned {
 public:
  Lane& of(int signal) { return lanes_[(signal - 1U) % kLanes]; }
  const Lane& of(int signal) const { return lanes_[(signal - 1U) % kLanes]; }

  // Calls visit(Lane&) for each lane that has one of the signals, and touches no other.
  void for_each(SignalSet signals, auto visit) {
    for_each_number(signals, [&](unsigned lane) { visit(lanes_[lane]); });
  }

 protected:
  const Lane& numbered(unsigned lane) const { return lanes_[lane]; }
  static void for_each_number(SignalSet signals, auto visit) {
    auto folded = static_cast<u32>(signals | signals >> 32);
#pragma GCC unroll kLanes
    for (unsigned lane = 0; lane < kLanes; lane++) {
      if (folded & kFirstLane << lane) visit(lane);
    }
  }

 private:
  static constexpr unsigned kLanes = 4;
  static constexpr u32 kFirstLane = UINT32_MAX / ((1U << kLanes) - 1);  // every kLanes-th bit
  struct alignas(kCacheLine) Line : Lane {};

  std::array<Line, kLanes> lanes_;
};
