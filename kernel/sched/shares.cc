#include "kernel/sched/shares.hh"

#include <linux/sched.h>

#include "kernel/sched/run_queue.hh"

namespace {

constexpr int kUsualWeight = 1024, kIdleWeight = 3;

// As on Linux, each step of niceness is a factor of 5/4.
int weight_of(const Thread& thread) {
  if (thread.policy == SCHED_IDLE) return kIdleWeight;
  int weight = kUsualWeight;
  for (int nice = thread.nice; nice > 0; nice--) weight = weight * 4 / 5;
  for (int nice = thread.nice; nice < 0; nice++) weight = weight * 5 / 4;
  return weight;
}

}  // namespace

// A tick costs the usual weight, and each time slice earns the thread's own.
void end_slice(Thread& thread) {
  for (thread.slice_debt += kUsualWeight; thread.slice_debt > 0;
       thread.slice_debt -= weight_of(thread)) {
    if (run_queue::length(this_core()) == 0 || interrupted(thread, Interrupt::kFatalSignal)) {
      thread.slice_debt = 0;
      return yield();
    }
    yield();
  }
}
