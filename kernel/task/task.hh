// A task: one thread of a process.
//
// A task is retired when it has ended, so other cores may borrow it. Only the task itself changes
// its resources; others may borrow those too, and find null once it is exiting.
#pragma once

#include "fs/fd/fd_table.hh"
#include "fs/names/context.hh"
#include "kernel/arch/cpu/context.hh"
#include "kernel/task/process.hh"
#include "kernel/task/rseq.hh"

// The scheduler's part of a task.
struct Schedulable {
  enum class State : u8 { kAwake, kWakeUpPending, kAsleep };

  Context context;
  ListLink<Schedulable> queue_link;
  std::atomic<State> state = State::kAwake;
  std::atomic<bool> on_core = false;  // its registers are not yet saved
  std::atomic<bool> alerted = false;  // since it last came through before_user_return()
  bool movable = true;                // the affinity has more than one core
  bool queued_as_movable = false;
  std::atomic<unsigned> core = 0;  // where it runs, or last ran
  // Off its core, how long it has run. On it, that less the time and less one, which is negative.
  // So one load tells another core both.
  std::atomic<Nanoseconds> run_clock = 0;
  const void* wait_channel = nullptr;  // where its last sleep returns to
  CoreSet affinity;
};

// Where the caller of vfork waits for its child to exec or exit.
class VforkGate final : public Refcounted, public SlabAllocated<VforkGate> {
 public:
  VforkGate() : Refcounted(Mode::kEager) {}
  Result<> wait() {
    return queue_.wait([this] { return open_.load(acquire); }, kForever, Interrupt::kFatalSignal);
  }
  void open() {
    open_.store(true, release);
    queue_.wake_all();
  }

 private:
  std::atomic<bool> open_ = false;
  WaitQueue queue_;
};

class Task final : public Retirable,
                   public ThreadLink,
                   public Schedulable,
                   public SlabAllocated<Task> {
 public:
  Process& process() const { return *owner; }
  AddressSpace& space() const { return *address_space; }
  FdTable& fds() const { return *fd_table; }
  FsContext& fs() const { return *fs_context; }
  const Credentials& credentials() const { return *identity; }
  // The program's registers. Call request_attention() after changing them.
  TrapFrame& frame() const { return context.user_frame(); }

  Nanoseconds cpu_time() const;
  ResourceUsage usage_now() const {
    ResourceUsage now = usage;
    now.run_time = cpu_time();
    return now;
  }
  // As for a process.
  ResourceUsage sampled_usage();
  ResourceUsage own_usage();
  // Its place in its user's count of tasks.
  TaskCharge& charge() { return tid == process().pid() ? process().charge : thread_charge; }
  // Brings ResourceUsage::peak_pages up to date, unless the memory is a vfork parent's. It reads a line of
  // every core's if there are threads.
  void note_memory() {
    if (!address_space || vfork_gate) return;
    usage.peak_pages = std::max(usage.peak_pages, space().peaks().in_memory);
  }

  // Read by other cores, and written seldom.
  alignas(kCacheLine) int tid = 0;
  Ref<Process> owner;
  Ref<AddressSpace> address_space;
  std::atomic<AddressSpace*> lent_space = nullptr;  // while it waits in vfork, and has none
  Ref<FdTable> fd_table;
  Ref<FsContext> fs_context;
  Ref<Credentials> identity;
  std::array<char, 16> name{};
  Nanoseconds start_time = 0;  // unless it is its process's first thread
  PidEntry thread_id;          // unused by a process's first thread, which has the process's ID
  std::atomic<bool> exiting = false;
  int nice = 0;
  int policy = 0;  // SCHED_NORMAL, SCHED_BATCH or SCHED_IDLE
  u16 io_priority = 0;
  bool resets_on_fork = false;  // its children get no negative niceness

  TaskSignals signals;

  // The task's own.
  alignas(kCacheLine) ResourceUsage usage;
  u64 clear_child_tid = 0;  // user addresses, for when the thread ends
  u64 robust_list = 0;
  u64 set_child_tid = 0;  // and for when it starts
  Ref<VforkGate> vfork_gate;
  Ref<Refcounted> undo_list;  // null if it uses its process's
  RestartableSequences sequences;
  int turn_debt = 0;  // see shares.hh
  // How late it may be woken, to share another timer's interrupt.
  u64 timer_slack = 50 * kMicrosecond, default_timer_slack = timer_slack;
  TaskCharge thread_charge;
  bool exceeded_task_limit = false;  // when it last changed its user
  std::atomic<u16> pi_bucket = 0;    // where it last waited for a PI futex
  Guarded<ReportedTimes> reported_times;

  struct Children {
    List<Process, &Process::sibling> list;  // those with something to report come first
    ResourceUsage reaped;

    void add(Process& child) { child.report ? list.push_front(&child) : list.push_back(&child); }
    void set_report(Process& child, std::optional<int> status) {
      list.remove(&child);
      child.report = status;
      add(child);
    }
    // Removes the last trace of a zombie.
    void reap(Process& child);
  };
  Guarded<Children> children;

  ~Task() override = default;

 private:
  void reclaim() override;
};

void Process::for_each_thread(auto visit) {
  auto locked = threads.lock();
  for (ThreadLink& thread : locked->live) visit(static_cast<Task&>(thread));
}

void Process::with_parent(auto act) {
  while (Task* parent = parent_thread.load(acquire)) {
    auto children = parent->children.lock();
    if (parent == parent_thread.load(relaxed)) return act(*parent, *children);
  }
}
