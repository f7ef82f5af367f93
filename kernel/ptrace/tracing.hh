// Where the rest of the kernel meets ptrace. Each of these is for the running task, and is called
// only if that is traced, unless it says otherwise. Any of them may stop the task, and so sleep.
#pragma once

#include "kernel/task/task.hh"

// At the start of a system call, whose frame is whole. The tracer may change the call. Returns
// false if it is not to run, and its result is then in the frame.
bool stop_before_call(Task& task);
// For a filter's SECCOMP_RET_TRACE, traced or not. It returns likewise.
bool stop_for_filter(Task& task, u16 data);
// These two enclose the delivery of signals. The first ends a system call, and the second prepares
// the processor for the program.
void begin_traced_return(Task& task);
void finish_traced_return(Task& task);
// Makes the stop that a group stop or PTRACE_INTERRUPT calls for. Returns false if none does.
bool stop_if_asked(Task& task);
// Returns the signal to deliver in this one's place, or zero. It updates `info`.
int stop_for_signal(Task& task, siginfo_t& info);
// The task is about to run a handler.
void stop_at_handler(Task& task);
// For a debug exception, traced or not.
void handle_debug_trap(Task& task);

// A traced task's new thread or process, which may be traced too.
class TracedChild {
 public:
  // Before the child is published. `flags` are clone's.
  Result<> prepare(Task& parent, Task& child, u64 flags, int exit_signal);
  // After that, and before it starts. These three do nothing unless it was prepared.
  void attach(Task& parent) {
    if (tracee_) link(parent);
  }
  void report_start(Task& parent) const {
    if (event_) report(parent, event_);
  }
  void report_vfork_done(Task& parent) const;

 private:
  void link(Task& parent);
  void report(Task& parent, int event) const;

  Ref<Refcounted> tracee_;
  int event_ = 0, child_id_ = 0;
};

// Whether the task has a tracer that wants to hear of new processes. Traced or not.
bool has_traced_forks(const Task& task);
// Whether it has a tracer who may not control a program with more rights. Traced or not.
bool has_unprivileged_tracer(const Task& task);
// Whether its tracer has suspended its filters. Traced or not.
bool has_suspended_filters(const Task& task);
// A later thread, traced or not, has been given its process's ID by execve.
void take_over_as_first_thread(Task& task);
// The new program is in place.
void stop_after_exec(Task& task, int former_id);

// Before the task lets go of anything. `status` is as wait4 gives it.
void stop_before_exit(Task& task, int status);
// Tells the tracer that the thread has ended. For a first thread that waits for the next.
void report_thread_end(Task& task, int status);
// For a process whose last thread has gone. Returns whether a tracer is to hear of it before the
// parent does. It is then a zombie with nothing to report.
bool hold_for_tracer(Process& process, int status);
// For a thread that is exiting and has traced. It calls `announce` for each zombie that it held.
void release_tracees(Task& task, void (*announce)(Process&, int status));

// Zero if it has none. Any task may ask.
int tracer_id_of(const Task& task);
// Whether it is in a stop of its tracer's. Any task may ask.
bool is_in_traced_stop(const Task& task);
