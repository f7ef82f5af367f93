// A thread: all that the scheduler knows of what it runs. It is a program's Task, a KernelThread,
// or a core's idle loop. It is retired when it has ended, so other cores may borrow it.
#pragma once

#include "kernel/arch/cpu/context.hh"
#include "kernel/lib/list.hh"
#include "kernel/lib/tree.hh"
#include "kernel/mem/policy.hh"
#include "kernel/sched/resource_usage.hh"
#include "kernel/sched/run_clock.hh"
#include "kernel/sched/shares.hh"
#include "kernel/sync/refcache.hh"
#include "kernel/sync/spinlock.hh"

class Completion;

// Which signals end a wait.
enum class Interrupt : u8 { kAnySignal, kFatalSignal, kNever };

class Thread : public Retirable {
 public:
  enum class Kind : u8 { kUser, kKernel, kIdle };
  enum class State : u8 { kAwake, kWakeUpPending, kAsleep };

  // Light threads that are many turns ahead do not count, or yielding would bring their turns on.
  static constexpr Nanoseconds kOrdinaryYield = 2 * kTick;

  explicit Thread(Kind kind);
  ~Thread() override;

  bool is_user() const { return kind == Kind::kUser; }
  // Exact. Any core may ask.
  Nanoseconds cpu_time() const { return run_clock.read(); }
  void set_priority(int new_policy, int new_nice) {
    weight = weight_of(policy = new_policy, nice = new_nice);
  }

  bool is_real_time() const { return rank != 0; }
  // Whether it is neither movable nor real-time. It takes one comparison to tell.
  bool has_fixed_place() const {
    u16 both;
    __builtin_memcpy(&both, &movable, sizeof both);
    return both == 0;
  }

  virtual bool has_signal(Interrupt) const { return false; }
  // It is about to run on this core.
  virtual void load_address_space();
  // It has exited, and its stack is no longer in use.
  virtual void finish_exit() {}

  // Whoever wakes, queues or switches it writes these.
  Context context;
  TreeLink<Thread> queue_link;
  VirtualTime virtual_time = 0;
  unsigned queued_weight = 0;
  std::atomic<State> state = State::kAwake;
  std::atomic<bool> on_core = false;  // its registers are not yet saved
  std::atomic<bool> alerted = false;  // since it last came through before_user_return()
  bool queued_as_movable = false;
  alignas(u16) bool movable = true;  // the affinity has more than one core
  u8 rank = 0;                       // see real_time.hh
  bool may_preempt = false;          // it is in its queue because it has woken
  bool keeps_place = false;          // it was preempted, and goes back to the front of its rank
  std::atomic<unsigned> core = 0;    // where it runs, or last ran
  RunClock run_clock;
  TimesOnCore* process_times = nullptr;  // one for each core, if its process has had other threads
  const void* wait_channel = nullptr;    // where its last sleep returns to
  CoreSet affinity;
  u64 migrations = 0;
  Nanoseconds time_waiting = 0;  // for a core, as the ticks have sampled it

  // Only the thread itself writes these.
  alignas(kCacheLine) ResourceUsage usage;
  u64 timer_slack = 50 * kMicrosecond;  // how late it may be woken, to share another's interrupt
  Ref<Completion> blocker;              // see completion.hh
  Ref<Refcounted> call_notes;           // what a file system keeps while a call starts again
  u64 sleeps_at_tick = 0;               // when a tick last found it running
  u16 mutexes_held = 0;
  u16 ticks_in_turn = 0;  // under SCHED_RR
  u32 ticks_awake = 0;    // under a real-time policy, since it last slept

  // Read by other cores, and written seldom.
  alignas(kCacheLine) std::array<char, 16> name{};
  int nice = 0;
  unsigned weight = kUsualWeight;
  u8 policy = 0;    // a SCHED_ constant
  u8 own_rank = 0;  // before it inherits any
  std::atomic<bool> exiting = false;
  const Kind kind;
  SpinLock policy_lock;                       // for those who change the policy and `own_rank`
  Nanoseconds yields_up_to = kOrdinaryYield;  // the greatest lead of those that it lets go first
  MemoryPolicy memory_policy;
};

// Null early in boot.
extern "C" PerCore<Thread*> running_thread;
inline Thread& current_thread() { return *running_thread.get(); }

inline bool interrupted(const Thread& thread, Interrupt by) {
  return by != Interrupt::kNever && thread.has_signal(by);
}
