// Signals, as the rest of the kernel uses them. Senders may hold spin locks of their own, but not
// a Process::threads, Task::children or wait queue lock.
#pragma once

#include <linux/signal.h>

#include "kernel/task/membership.hh"
#include "kernel/task/task.hh"

// From the kernel, with no permission check.
void send_signal(Process& process, int signal);
void send_signal(Task& task, int signal);
void send_signal_to_group(int group, int signal);
// Makes the signal reach any child that the process is now forking. Membership is frozen.
void extend_to_forks_in_progress(Process& process, int signal);
// For a signal to many processes, which no fork may outrun. send(Process&) is called for each
// member of the group, or else for every process, and returns whether it has sent the signal there.
void broadcast_signal(std::optional<i64> group, int signal, auto send) {
  auto visit = [&](Process& process) {
    if (send(process) && is_signal(signal)) extend_to_forks_in_progress(process, signal);
  };
  MembershipFreeze freeze;
  group ? for_each_member(*group, visit) : for_each_process(visit);
}
// For the calling task's own fault. If the signal is blocked or ignored, it kills.
void force_signal(Task& task, int signal, int code, u64 address);

// Whether sending the signal to this task would now have no effect.
bool blocks_or_ignores(const Task& task, int signal);
// For ppoll, pselect and epoll_pwait: uses `mask` until the call returns, and for any handler that
// it leads to.
void use_mask_for_this_call(Task& task, u64 mask);

// The life of a process. None of these is on a path that may share a line with the parent's other
// threads, so the common cases only read the parent.
//
// A signal to many processes either comes before a fork begins, or reaches the child too. The first
// of these fails with ERESTARTNOINTR if a signal must act first, and is then a safe point. The
// second runs inside the MembershipChange that publishes the child.
Result<> begin_fork(Task& parent);
void finish_fork(Process& child, const Task& parent);
void inherit_signals(Process& child, const Process& parent);
void inherit_signals(Task& child, const Task& parent, bool keep_alternate_stack);
// The task is alone in its process, and need not be the caller: spawn uses this on its child.
void reset_signals_for_exec(Task& task);
void set_signal_mask(Task& task, u64 mask);
// For spawn's child, which is about to lose its handlers too.
void restore_default_actions(Process& process, u64 signals);
// Makes a thread call exit_thread() soon, even if it is stopped. May be called under `threads`.
void order_thread_to_exit(Task& task);
// Passes the process's pending signals to another thread, and frees the task's own.
void release_signals(Task& task);
// The last thread has gone: stops the timers, and frees what is pending.
void release_signals(Process& process);
// Whether SIGCHLD's action says that children leave no zombie.
bool discards_children(const Process& parent);
// Sends the child's exit signal, if any. `status` is as wait4 gives it.
void signal_child_exit(Task& parent, Process& child, int status);
// Sends SIGCHLD for the stop or the end of a traced thread.
void signal_tracer(Task& tracer, Process& tracee, int tid, int status, bool is_group_stop);
// Sends what the child's threads asked for with PR_SET_PDEATHSIG.
void signal_parent_exit(const Task& parent, Process& child);
