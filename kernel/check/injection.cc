// Failures and delays on purpose, and the system call that asks for them.
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/check/checkers.hh"
#include "kernel/syscall/syscall.hh"

namespace checker {
namespace {

// One thread at a time can ask for a failure.
struct Failure {
  std::atomic<Task*> waiting, in_call;
  int tid;
  u64 call;
  long countdown;
} failure;

std::atomic<unsigned> delay_odds;
PER_CORE PerCore<u64> random_state;

Result<long> control(Task& task, int request, u64 first, u64 second) {
  switch (request) {
    case ABEL_CHECK_FAIL:
      failure.tid = task.tid;
      failure.countdown = static_cast<long>(first);
      failure.call = second;
      failure.waiting.store(&task);
      return 0;
    case ABEL_CHECK_FAILED: return failure.countdown == 0;
    case ABEL_CHECK_CENSUS:
      return zero_or_error(UserOut<abel_census>(second).store(TRY(census(first))));
    default: break;
  }
  if (!task.credentials().can(CAP_SYS_ADMIN)) return Error(EPERM);
  if (request == ABEL_CHECK_DELAY) {
    delay_odds.store(first);
    return 0;
  }
  if (request != ABEL_CHECK_PLANT) return Error(EINVAL);
  std::array<char, 64> name;
  return commit_mistake(TRY(UserString(first).read_string(name)), second);
}

[[maybe_unused]] const bool registered =
    register_syscall(ABEL_SYS_check, enter_syscall<ABEL_SYS_check, control>, "check", "");

}  // namespace

static bool on_begin_call(unsigned number) {
  Task* task = &current_task();
  bool chosen =
      failure.waiting.load() == task && failure.tid == task->tid && failure.call == number;
  if (chosen) failure.in_call.store(failure.waiting.exchange(nullptr));
  // A call that never returned may have left the address of a task that is now this one.
  if (!chosen && failure.in_call.load() == task) failure.in_call.store(nullptr);
  start_timing_stretches();
  begin_stretch();
  return chosen;
}

static void on_end_call(bool was_chosen) {
  check_stretch();
  if (was_chosen) failure.in_call.store(nullptr);
  expect_no_locks("returning");
}

static bool on_allocation_fails() {
  perhaps_delay();
  Task* task = failure.in_call.load(relaxed);
  if (!task || task != running_thread.get() || failure.countdown <= 0) return false;
  return --failure.countdown == 0;
}

// Most pauses are short, and a few are long enough for another core to make a whole call.
static void on_perhaps_delay() {
  Untimed untimed;
  constexpr unsigned kLongestPauseBits = 19;  // in cycles
  unsigned odds = delay_odds.load(relaxed);
  if (odds == 0) return;
  *random_state += cpu::timestamp();
  u64 roll = hash_word(*random_state, 32);
  if (roll % odds != 0) return;
  u64 end = cpu::timestamp() + (u64{1} << (kLongestPauseBits - roll / odds % 8));
  while (cpu::timestamp() < end) relax();
}

void start_injection() {
  perhaps_delay = on_perhaps_delay;
  allocation_fails = on_allocation_fails;
  begin_call = on_begin_call;
  end_call = on_end_call;
}

}  // namespace checker
