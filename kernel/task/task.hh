// A task: one thread of a process.
//
// A task is retired when it has ended, so other cores may borrow it. Only the task itself changes
// its resources; others call borrow() on those, and find null once it is exiting.
#pragma once

#include "fs/fd/fd_table.hh"
#include "fs/names/context.hh"
#include "kernel/cred/caller.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/sched/completion.hh"
#include "kernel/task/children.hh"
#include "kernel/task/deferred_writes.hh"
#include "kernel/task/process.hh"
#include "kernel/task/rseq.hh"

namespace uring {
class Issuer;
}

class Task final : public Caller, public ThreadLink, public SlabAllocated<Task> {
 public:
  Process& process() const { return *owner; }
  AddressSpace& space() const { return *address_space; }
  FdTable& fds() const { return *fd_table; }
  FsContext& fs() const { return *fs_context; }
  // The program's registers. Call request_attention() after changing them.
  TrapFrame& frame() const { return context.user_frame(); }
  void set_process(Ref<Process> process) {
    limits_ = &process->limits;
    owner = std::move(process);
  }

  bool has_signal(Interrupt by) const override;
  void raise(int signal) override;
  bool is_traced() const { return tracee.load(); }
  bool is_killed() const {
    return signals.has(Demand::kFatal) || signals.offered.load() & signal_set(SIGKILL);
  }
  bool must_stop() const {
    return is_stopped(process()) && signals.excused_stop.load() != process().signals.stops.load();
  }
  // A tracer sees every signal but SIGKILL before it has any effect, much as a handler would.
  SignalEffect effect_of(int signal) const {
    SignalEffect effect = process().effect_of(signal);
    bool is_seen = effect == SignalEffect::kHandler || (is_traced() && signal != SIGKILL);
    return is_seen ? SignalEffect::kHandler : effect;
  }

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
  // Brings ResourceUsage::peak_pages up to date, unless the memory is a vfork parent's. It reads a
  // line of every core's if there are threads.
  void note_memory() {
    if (!address_space || vfork_done) return;
    usage.peak_pages = std::max(usage.peak_pages, space().peaks().in_memory);
  }

  // Read by other cores, and written seldom.
  alignas(kCacheLine) int tid = 0;
  int local_tid = 0;  // as its own PID namespace knows it
  Ref<Process> owner;
  std::atomic<class Tracee*> tracee = nullptr;  // may be borrowed; see kernel/ptrace
  RcuRef<AddressSpace> address_space;
  std::atomic<AddressSpace*> lent_space = nullptr;  // while it waits in vfork, and has none
  RcuRef<FdTable> fd_table;
  RcuRef<FsContext> fs_context;
  Nanoseconds start_time = 0;  // unless it is its process's first thread
  PidEntry thread_id;          // unused by a process's first thread, which has the process's ID
  // Null if it has none. It changes under the lock of `children`, and may be borrowed without.
  std::atomic<Process*> eldest_child = nullptr;
  RcuRef<Refcounted> call_filters;  // see kernel/seccomp; it changes under Process::threads
  u16 io_priority = 0;
  bool resets_on_fork = false;  // its children get no negative niceness

  TaskSignals signals;

  // The task's own.
  alignas(kCacheLine) u64 clear_child_tid = 0;  // user addresses, for when the thread ends
  u64 robust_list = 0;
  u64 set_child_tid = 0;            // and for when it starts
  Ref<Completion> vfork_done;       // what its parent waits for, until it execs or exits
  UndoList* undo_list = nullptr;    // counted; null if it uses its process's
  uring::Issuer* issuer = nullptr;  // null until it has made an asynchronous request
  RestartableSequences sequences;
  DeferredWrites deferred_writes;
  u64 default_timer_slack = timer_slack;
  TaskCharge thread_charge;
  bool exceeded_task_limit = false;  // when it last changed its user
  bool has_reaped = false;
  std::atomic<bool> is_paused = false;  // see pause_until_exit()
  std::atomic<u16> pi_bucket = 0;       // where it last waited for a PI futex
  Guarded<ReportedTimes> reported_times;

  Guarded<Children> children;

  ~Task() override = default;

 private:
  void load_address_space() override;
  void finish_exit() override;
  void reclaim() override;
};

// How many tasks have been published and have not left their processes.
extern PerCoreCounter live_tasks;

// For a system call or a page fault.
inline Task& current_task() { return static_cast<Task&>(current_caller()); }

// Null unless the thread is a program's. Interrupts, workers and deferred frees may find any kind.
inline Task* as_task(Thread* thread) {
  return thread && thread->is_user() ? static_cast<Task*>(thread) : nullptr;
}
inline Task* running_task() { return as_task(running_thread.get()); }

// Sent to the task or to its process.
inline SignalSet pending_signals(const Task& task, SignalSet among) {
  SignalSet own = task.signals.queue.pending(among);
  return own | task.process().signals.queue.pending(among & ~own);
}
inline SignalSet deliverable_signals(const Task& task) {
  SignalSet offered = task.signals.offered.load() & ~task.signals.blocked.load(relaxed);
  return offered ? pending_signals(task, offered) : 0;
}

void Process::for_each_thread(auto visit) {
  auto locked = threads.lock();
  for (ThreadLink& thread : locked->live) visit(static_cast<Task&>(thread));
}

void Process::with_parent(auto act) {
  while (Task* parent = parent_thread.load(acquire)) {  // pairs with Children::append()
    auto children = parent->children.lock();
    if (parent == parent_thread.load(relaxed)) return act(*parent, *children);
  }
}
