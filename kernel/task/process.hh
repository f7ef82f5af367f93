// A process: the threads that share an ID, signal actions and limits.
//
// There is no lock over the tree of processes. A child belongs to the thread that made it, as
// children.hh describes.
//
// Lock order: MembershipFreeze, a core's table of members, Process::threads, Task::children,
// Process::family_lock, and then wait queues.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/cred/caller.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/wait_queue.hh"
#include "kernel/task/pid.hh"
#include "kernel/task/reports.hh"
#include "kernel/task/signal_state.hh"
#include "kernel/task/thread_set.hh"
#include "vm/space/address_space.hh"

// Sessions and process groups keep no list of members, which every fork would have to write.
// membership.hh finds them.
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
    expect_long_life();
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

class Process final : public Refcounted, public ChildLink, public SlabAllocated<Process> {
 public:
  enum class Life : u8 { kAlive, kZombie, kReaped };
  static constexpr int kNoReport = -1;

  Process() : Refcounted(Mode::kEager) {}

  int pid() const { return id.number(); }
  int parent_pid() const;
  // Null for init.
  Borrowed<Process> parent() const;
  // Acquire: pairs with set_group().
  Borrowed<ProcessGroup> group() const { return group_.load(acquire); }
  // Once the process is published, only change_group() calls this.
  void set_group(Ref<ProcessGroup> group);

  u64 limit(int resource) const { return limits[resource].rlim_cur; }
  // It stays one when it is reaped. Acquire: these pair with make_zombie() and reap().
  bool is_zombie() const { return life.load(acquire) != Life::kAlive; }
  bool is_reaped() const { return life.load(acquire) == Life::kReaped; }

  // An init gets only the signals that it catches. That of a PID namespace can also be killed and
  // stopped, though not from within: senders see to that.
  bool is_shielded_from(int signal) const {
    return local_pid == 1 && !(pid_namespace && signal_set(signal) & kUnblockable);
  }
  SignalEffect effect_of(int signal) const {
    SignalEffect effect = ::effect_of(signal, signals.actions.handler(signal));
    return stops_or_ends(effect) && is_shielded_from(signal) ? SignalEffect::kNone : effect;
  }

  // Calls visit(Task&) for each thread, under the `threads` lock. Defined in task.hh.
  void for_each_thread(auto visit);
  // Some live thread, the first by preference. Null for a zombie.
  Borrowed<Task> any_thread();

  // Summed over all threads, past and present. The first is sure to have only the times, with user
  // and system times as the ticks sampled them. The second scales those to the run time.
  ResourceUsage sampled_usage();
  ResourceUsage own_usage();
  ResourceUsage children_usage();

  // Tells the parent that the process has stopped or continued, for wait() to collect. `status`
  // is as wait4 gives it. The caller sends SIGCHLD, and holds no lock.
  void report_job_change(int status);

  // Under the family lock. The process has a parent.
  void set_report(int status);

  // Calls act(Task& parent, Children&) under the parent thread's lock. Defined in task.hh.
  void with_parent(auto act);

  // Read often and written seldom.
  alignas(kCacheLine) PidEntry id;
  std::atomic<Task*> parent_thread = nullptr;  // null for init, and some time after it is reaped
  int exit_signal = 0;
  const unsigned home_core = this_core();  // whose table of members has it
  Nanoseconds start_time = 0;

 private:
  std::atomic<ProcessGroup*> group_ = nullptr;

 public:
  ResourceLimits limits;
  class PidNamespace* pid_namespace = nullptr;  // null for the first; its ID keeps it
  int local_pid = 0;                            // as that knows it
  Credentials::Ids last_user;                   // of a zombie, which has no threads to ask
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

  using Threads = ThreadSet::Threads;
  alignas(kCacheLine) ThreadSet threads;

  Reports reports;
  // Tasks that wait for any of this process's children.
  WaitQueue any_child_changed;

  // The family lock guards changes to these, and to `parent_thread`.
  alignas(kCacheLine) SpinLock family_lock;
  std::atomic<int> report = kNoReport;  // a status that wait() has not yet collected
  std::atomic<Life> life = Life::kAlive;
  bool is_member = false;               // under the lock of its table of members
  ReportQueue* report_queue = nullptr;  // that has it
  TaskCharge charge;                    // its first thread's, which lasts until it is reaped
  ResourceUsage total_usage;            // of a zombie and its reaped children
  // It is deleted with the process, and so gives up its reference instead of being reclaimed.
  std::atomic<Task*> ended_first_thread = nullptr;
  std::atomic<class Tracee*> ended_tracee = nullptr;  // that thread's, if it was traced
  // Tasks that wait for this very process.
  WaitQueue changed;

 private:
  ~Process() override;
};

// Wait statuses. A stop has its signal in the next byte. The last is a flag.
inline constexpr int kContinuedStatus = 0xffff, kStoppedStatus = 0x7f, kDumpedStatus = 0x80;

inline bool is_stopped(const Process& process) { return process.signals.stopped.load(); }

Process& init_process();
void set_init_process(Process& process);
