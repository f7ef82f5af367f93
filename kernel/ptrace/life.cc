// What fork, exec and exit do to tracees and to tracers.
#include <asm/unistd.h>
#include <linux/sched.h>

#include "kernel/ptrace/tracee.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/routing.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

// The tracer may have attached during the call, and still expects a stop at its end.
void stop_for_event(Task& task, int event, u64 message) {
  Tracee* tracee = tracee_of(task);
  if (!tracee || !tracee->wants(event)) return;
  tracee->is_in_call = true;
  tracee->trap(event_code(event), message);
}

// A thread that another ends has the status of the whole process, or after execve of success.
int final_status(Task& task, int status) {
  auto threads = task.process().threads.lock();
  return threads->exit_status.value_or(task.signals.has(Demand::kExit) ? 0 : status);
}

// Runs under the tracer's lock, unless the tracee has been detached. Returns whether it ran.
bool if_attached(Tracee* tracee, auto act) {
  if (!tracee) return false;
  {
    Holding holding(tracee->tracer().lock);
    if (tracee->state == Tracee::State::kDetached) return false;
    act();
  }
  tracee->wake_waiters();
  return true;
}

}  // namespace

Result<> TracedChild::prepare(Task& parent, Task& child, u64 flags, int exit_signal) {
  Tracee* tracee = tracee_of(parent);
  if (!tracee) return {};
  child_id_ = child.tid;
  int event = flags & CLONE_VFORK      ? PTRACE_EVENT_VFORK
              : exit_signal == SIGCHLD ? PTRACE_EVENT_FORK
                                       : PTRACE_EVENT_CLONE;
  if (tracee->wants(event) && !(flags & CLONE_UNTRACED)) event_ = event;
  if (event_ || flags & CLONE_PTRACE)
    tracee_ = TRY(Tracee::create(child, tracee->terms, *tracee->tracer_process));
  return {};
}

void TracedChild::link(Task& parent) {
  auto& tracee = static_cast<Tracee&>(*tracee_);
  Holding holding(tracee.tracer().lock);
  // The parent may have lost its tracer meanwhile, and even have gained another.
  Tracee* own = tracee_of(parent);
  bool has_same_tracer = own && &own->tracer() == &tracee.tracer() &&
                         own->terms.tracer_thread == tracee.terms.tracer_thread;
  if (!has_same_tracer || !tracee.link()) {
    if (tracee.terms.options & PTRACE_O_EXITKILL) send_signal(*tracee.task, SIGKILL);
  } else if (tracee.terms.is_seized) {
    tracee.task->signals.demand(Demand::kTrap);
  } else {
    static_cast<void>(post_signal(*tracee.task, blank_signal(SIGSTOP, SI_USER)));
  }
}

void TracedChild::report(Task& parent, int event) const {
  stop_for_event(parent, event, child_id_);
}

void TracedChild::report_vfork_done(Task& parent) const {
  if (child_id_) report(parent, PTRACE_EVENT_VFORK_DONE);
}

bool has_traced_forks(const Task& task) {
  Tracee* tracee = tracee_of(task);
  return tracee && (tracee->wants(PTRACE_EVENT_FORK) || tracee->wants(PTRACE_EVENT_VFORK));
}

bool has_unprivileged_tracer(const Task& task) {
  Tracee* tracee = tracee_of(task);
  return tracee && !tracee->terms.is_privileged;
}

// As on Linux, the first thread vanishes with no report.
void take_over_as_first_thread(Task& task) {
  Tracee* first = task.process().ended_tracee.load();
  if_attached(first, [&] { first->unlink(); });
  Tracee* own = tracee_of(task);
  if_attached(own, [&] { own->rename(task.tid); });
}

void stop_after_exec(Task& task, int former_id) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return;
  tracee->watchpoints = {};
  TrapFrame& frame = task.frame();
  frame.vector = kSyscallVector, frame.code = __NR_execve;
  if (tracee->wants(PTRACE_EVENT_EXEC)) {
    frame.rax = -ENOSYS;
    stop_for_event(task, PTRACE_EVENT_EXEC, id_seen_by(*tracee->tracer_process, former_id));
  } else if (!tracee->terms.is_seized) {
    static_cast<void>(post_signal(task, signal_from(task, SIGTRAP, SI_USER)));
  }
}

// A thread that has been killed stops here too, unless others are waiting for its memory.
void stop_before_exit(Task& task, int status) {
  Tracee* tracee = tracee_of(task);
  if (!tracee || task.process().killed_for_memory) return;
  tracee->is_doomed = task.is_killed();
  stop_for_event(task, PTRACE_EVENT_EXIT, final_status(task, status));
}

void report_thread_end(Task& task, int status) {
  Tracee* tracee = tracee_of(task);
  if_attached(tracee, [&] {
    task.tracee.store(nullptr);
    tracee->task = nullptr;
    tracee->state = Tracee::State::kEnded;
    if (task.tid == task.process().pid()) return task.process().ended_tracee.store(tracee);
    tracee->kept_id.claim(task.tid);
    tracee->report(final_status(task, status));
  });
}

bool hold_for_tracer(Process& process, int status) {
  Tracee* first = process.ended_tracee.load();
  return if_attached(first, [&] {
    {
      Holding holding(process.family_lock);
      if (process.report_queue) process.set_report(Process::kNoReport);
      process.life.store(Process::Life::kZombie, release);
    }
    first->report(status);
  });
}

void release_tracees(Task& task, void (*announce)(Process&, int status)) {
  Tracer& tracer = *Tracer::of(task.process());
  u32 renames = 0;
  for (int below = INT32_MAX;; yield_point()) {
    Tracee* tracee = nullptr;
    int status = Tracee::kNoReport;
    {
      Holding holding(tracer.lock);
      if (std::exchange(renames, tracer.renames) != tracer.renames) below = INT32_MAX;
      tracee = tracer.tracees.last_that([&](Tracee& each) { return each.id < below; });
      if (!tracee) return;
      below = tracee->id;
      if (tracee->terms.tracer_thread != &task) continue;
      if (tracee->terms.options & PTRACE_O_EXITKILL) send_signal(*tracee->process, SIGKILL);
      if (tracee->is_ended_process()) status = tracee->status;
      tracee->unlink();
    }
    if (status != Tracee::kNoReport) announce(*tracee->process, status);
  }
}
