// The stops that a traced thread makes at system calls, at signals and after single steps.
#include <asm/processor-flags.h>

#include "kernel/ptrace/tracee.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/routing.hh"

namespace {

// The trap flag is lent to the program only while that runs. So no tracer, child or signal frame
// sees it.
void take_back_trap_flag(Tracee& tracee, TrapFrame& frame) {
  if (!std::exchange(tracee.lent_trap_flag, false)) return;
  if (frame.vector == kSyscallVector) frame.r11 &= ~X86_EFLAGS_TF;
  frame.rflags &= ~X86_EFLAGS_TF;
}

void stop_at_call(Tracee& tracee, Task& task, u64 message) {
  int mark = tracee.terms.options & PTRACE_O_TRACESYSGOOD ? kSyscallMark : 0;
  if (int signal = tracee.trap(SIGTRAP | mark, message)) send_signal(task, signal);
}

// A tracer cancels a call by giving it the number -1.
bool is_still_a_call(const Task& task) {
  return task.frame().vector == kSyscallVector && !task.is_killed();
}

// The processor does not trap after a `syscall` instruction, but only after the next.
void finish_step_over_call(Task& task) {
  if (task.signals.fatal_fault) return;
  if (siginfo_t held; task.signals.in_hand.signal) {
    take_signal_in_hand(task, held);
    static_cast<void>(post_signal(task, held));
  }
  force_signal(task, SIGTRAP, TRAP_BRKPT, task.frame().rip);
}

bool has_missed_continuation(const Tracee& tracee) {
  return tracee.terms.is_seized &&
         tracee.seen_continuations != tracee.process->signals.continuations.load();
}

}  // namespace

bool stop_before_call(Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return true;
  take_back_trap_flag(*tracee, task.frame());
  tracee->is_in_call = true;
  Tracee::Pace pace = tracee->pace;
  if (!pace.stops_at_calls && !pace.skips_calls) return true;
  task.frame().rax = -ENOSYS;
  stop_at_call(*tracee, task, PTRACE_EVENTMSG_SYSCALL_ENTRY);
  return !pace.skips_calls && is_still_a_call(task);
}

bool stop_for_filter(Task& task, u16 data) {
  task.frame().rax = -ENOSYS;
  Tracee* tracee = tracee_of(task);
  if (!tracee || !tracee->wants(PTRACE_EVENT_SECCOMP)) return false;
  tracee->is_in_call = true;
  tracee->trap(event_code(PTRACE_EVENT_SECCOMP), data);
  return is_still_a_call(task);
}

void begin_traced_return(Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return;
  take_back_trap_flag(*tracee, task.frame());
  if (!std::exchange(tracee->is_in_call, false) || tracee->pace.skips_calls) return;
  if (tracee->pace.steps) return finish_step_over_call(task);
  if (tracee->pace.stops_at_calls) stop_at_call(*tracee, task, PTRACE_EVENTMSG_SYSCALL_EXIT);
}

void finish_traced_return(Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return;
  if (u64& flags = task.frame().rflags; tracee->pace.steps && !(flags & X86_EFLAGS_TF)) {
    flags |= X86_EFLAGS_TF;
    tracee->lent_trap_flag = true;
  }
  tracee->watchpoints.load();
}

// A tracer may resume a thread while its process stays stopped. The thread is then excused from
// that group stop, but not from the next.
bool stop_if_asked(Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee ||
      !(task.must_stop() || task.signals.has(Demand::kTrap) || has_missed_continuation(*tracee)))
    return false;

  int signal = SIGTRAP;
  {
    ProcessSignals& job = task.process().signals;
    Holding holding(job.job_lock);
    tracee->seen_continuations = job.continuations.load();
    if (job.stopped.load()) signal = job.stop_signal;
    task.signals.excused_stop.store(job.stops.load());
  }
  Ref<Tracee> held = Ref<Tracee>::upgrade(tracee);
  if (tracee->terms.is_seized) {
    tracee->trap(signal | PTRACE_EVENT_STOP << 8);
  } else if (signal != SIGTRAP) {
    tracee->stop(signal, nullptr);
  }
  if (tracee_of(task) != tracee) task.signals.excused_stop.store(0);
  return true;
}

int stop_for_signal(Task& task, siginfo_t& info) {
  Ref<Tracee> tracee = Ref<Tracee>::upgrade(tracee_of(task));
  if (!tracee || info.si_signo == SIGKILL) return info.si_signo;
  int signal = tracee->stop(info.si_signo, &info, 0, info.si_signo);
  if (signal && signal != info.si_signo) {
    Borrowed<Task> sender = tracee->tracer_process->any_thread();
    info = sender ? signal_from(*sender, signal, SI_USER) : blank_signal(signal, SI_USER);
  }
  return signal;
}

void stop_at_handler(Task& task) {
  if (Tracee* tracee = tracee_of(task); tracee && tracee->pace.steps) tracee->trap(SIGTRAP);
}

void handle_debug_trap(Task& task) {
  Watchpoints none;
  Tracee* tracee = tracee_of(task);
  TrapFrame& frame = task.frame();
  if (int code = (tracee ? tracee->watchpoints : none).explain_trap(frame))
    force_signal(task, SIGTRAP, code, frame.rip);
}

bool has_suspended_filters(const Task& task) {
  Tracee* tracee = tracee_of(task);
  return tracee && tracee->terms.options & PTRACE_O_SUSPEND_SECCOMP;
}

int tracer_id_of(const Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return 0;
  Holding holding(tracee->tracer().lock);
  return tracee->state == Tracee::State::kDetached ? 0 : tracee->terms.tracer_thread->tid;
}

bool is_in_traced_stop(const Task& task) {
  Tracee* tracee = tracee_of(task);
  if (!tracee) return false;
  Holding holding(tracee->tracer().lock);
  return tracee->state == Tracee::State::kStopped || tracee->state == Tracee::State::kListening;
}
