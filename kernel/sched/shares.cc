#include "kernel/sched/shares.hh"

#include <linux/sched.h>

#include "kernel/sched/run_queue.hh"

namespace {

constexpr int kUsualWeight = 1024, kIdleWeight = 3;

// As on Linux, each step of niceness is a factor of 5/4.
int weight_of(const Task& task) {
  if (task.policy == SCHED_IDLE) return kIdleWeight;
  int weight = kUsualWeight;
  for (int nice = task.nice; nice > 0; nice--) weight = weight * 4 / 5;
  for (int nice = task.nice; nice < 0; nice++) weight = weight * 5 / 4;
  return weight;
}

}  // namespace

// A tick costs the usual weight, and each turn earns the task's own.
void end_turn(Task& task) {
  for (task.turn_debt += kUsualWeight; task.turn_debt > 0; task.turn_debt -= weight_of(task)) {
    if (run_queue::length(this_core()) == 0 || interrupted(task, Interrupt::kFatalSignal)) {
      task.turn_debt = 0;
      return yield();
    }
    yield();
  }
}
