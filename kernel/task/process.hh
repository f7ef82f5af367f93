// A process: the threads that share an ID, signal actions and limits.
//
// There is no lock over the tree of processes. A child belongs to the thread that made it, whose
// `children` lock guards the child's `report`. So threads of one process can spawn and reap
// children without meeting.
//
// Lock order: MembershipFreeze, then Process::threads, then Task::children, then wait queues.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/cred/caller.hh"
#include "kernel/lib/tree.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"
#include "kernel/task/pid.hh"
#include "kernel/task/signal_state.hh"
#include "vm/space/address_space.hh"

// Sessions and process groups keep no list of members, which every fork would have to write. To
// find the members, visit every process.
class Session final : public Refcounted, public SlabAllocated<Session> {
 public:
  explicit Session(int id) : Refcounted(Mode::kScalable) { id_.claim(id); }
  int id() const { return id_.number(); }

  // The controlling terminal, for the terminal's code to keep.
  std::atomic<class Terminal*> terminal = nullptr;

 private:
  void expire() override { id_.release(); }
  PidEntry id_;
};

class ProcessGroup final : public Refcounted, public SlabAllocated<ProcessGroup> {
 public:
  ProcessGroup(int id, Ref<Session> session)
      : Refcounted(Mode::kScalable), session_(std::move(session)) {
    id_.claim(id);
  }
  int id() const { return id_.number(); }
  Session& session() const { return *session_; }

  // Whether no member has a parent in another group of the same session.
  bool is_orphaned() const;

  // Whether a member has ever stopped. If not, nothing need happen when the group is orphaned.
  std::atomic<bool> has_stopped = false;

 private:
  void expire() override { id_.release(); }
  PidEntry id_;
  Ref<Session> session_;
};

// The times that programs have been told, of a thread or a process. They are never told less.
class ReportedTimes {
 public:
  // A thread that is read as it leaves its core may seem to have run a little longer than it has.
  void steady(ResourceUsage& usage) {
    usage.run_time = run_time_ = std::max(run_time_, usage.run_time);
  }
  // Also divides the exact run time in the proportion that the ticks found.
  void scale(ResourceUsage& usage);

 private:
  Nanoseconds run_time_ = 0, user_time_ = 0, system_time_ = 0;
};

// A thread, as its process sees it. Task, in task.hh, is the whole of it.
struct alignas(kCacheLine) ThreadLink {
  ListLink<ThreadLink> sibling;
};

class Process final : public Refcounted, public SlabAllocated<Process> {
 public:
  Process() : Refcounted(Mode::kEager) {}

  int pid() const { return id.number(); }
  int parent_pid() const;
  // Null for init.
  Borrowed<Process> parent() const;
  // Acquire: pairs with set_group().
  Borrowed<ProcessGroup> group() const { return group_.load(acquire); }
  void set_group(Ref<ProcessGroup> group);

  u64 limit(int resource) const { return limits[resource].rlim_cur; }
  bool is_zombie() const { return zombie.load(acquire); }  // pairs with make_zombie()

  // Init gets only the signals that it catches.
  SignalEffect effect_of(int signal) const {
    SignalEffect effect = ::effect_of(signal, signals.actions.handler(signal));
    return stops_or_ends(effect) && pid() == 1 ? SignalEffect::kNone : effect;
  }

  // Calls visit(Task&) for each thread, under the `threads` lock. Defined in task.hh.
  void for_each_thread(auto visit);
  // Some live thread, the first by preference. Null for a zombie.
  Borrowed<Task> any_thread();

  // Summed over all threads, past and present. The first has user and system times as the ticks
  // sampled them, and the second scales them to the run time.
  ResourceUsage sampled_usage();
  ResourceUsage own_usage();
  ResourceUsage children_usage();

  // Tells the parent that the process has stopped or continued, for wait() to collect. `status`
  // is as wait4 gives it. The caller sends SIGCHLD, and holds no lock.
  void report_job_change(int status);

  // Calls act(Task& parent, Task::Children&) under the parent thread's lock. Defined in task.hh.
  void with_parent(auto act);

  // Read often and written seldom.
  PidEntry id;
  std::atomic<Task*> parent_thread = nullptr;
  ResourceLimits limits{};
  Nanoseconds start_time = 0;
  int exit_signal = 0;
  Credentials::Ids last_user;  // of a zombie, which has no threads to ask
  // In thousandths of memory, for oom_badness(). Only root may set it below the floor.
  struct OomAdjustment {
    short value = 0, floor = 0;
  } oom_adjustment;
  bool killed_for_memory = false;
  bool has_execed = false;
  bool has_led_group = false;
  SpinLock group_lock;  // for changing its group
  std::atomic<bool> adopts_orphans = false;
  std::array<char, 16> name{};

  std::atomic<class UndoList*> undo_list = nullptr;  // counted; see sysv/undo.cc
  int session_without_terminal = -1;  // in which it has given up its controlling terminal

  ProcessSignals signals;

  struct Threads {
    List<ThreadLink, &ThreadLink::sibling> live;
    unsigned count = 0;
    ResourceUsage past, past_children;  // of the threads that have ended
    std::optional<int> exit_status;     // set once the whole process is on its way out
    Task* exec_thread = nullptr;        // the thread whose execve is ending the others
    ReportedTimes reported;
    Nanoseconds next_sum = 0;  // before this, no tick adds up the threads' times

    ResourceUsage sum() const;
  };
  alignas(kCacheLine) Guarded<Threads> threads;

  // Tasks that wait for any of this process's children.
  alignas(kCacheLine) WaitQueue any_child_changed;

  // The parent thread's `children` lock guards these.
  alignas(kCacheLine) ListLink<Process> sibling;
  TreeLink<Process> report_link;
  u64 birth_order = 0;        // among that thread's children
  std::optional<int> report;  // a status that wait() has not yet collected
  TaskCharge charge;          // its first thread's, which lasts until it is reaped
  ResourceUsage total_usage;  // of a zombie and its reaped children
  std::atomic<bool> zombie = false;
  // It is deleted with the process, and so gives up its reference instead of being reclaimed.
  std::atomic<Task*> ended_first_thread = nullptr;
  // Tasks that wait for this very process.
  WaitQueue changed;

 private:
  ~Process() override;

  std::atomic<ProcessGroup*> group_ = nullptr;
};

// Wait statuses. A stop has its signal in the next byte.
inline constexpr int kContinuedStatus = 0xffff, kStoppedStatus = 0x7f;

inline bool is_stopped(const Process& process) { return process.signals.stopped.load(); }

Process& init_process();
void set_init_process(Process& process);
