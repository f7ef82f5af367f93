// Stopping and continuing a process, and telling its parent of that and of its end.
#include "kernel/signal/routing.hh"
#include "kernel/task/targets.hh"
#include "kernel/time/units.hh"

namespace {

constexpr SignalSet kChildSignal = signal_set(SIGCHLD);

siginfo_t child_signal(Process& child, int signal, int status) {
  siginfo_t info = describe_status(signal, status);
  ResourceUsage usage = child.sampled_usage();
  info.si_pid = child.pid();
  info.si_uid = user_ids_of(child).real;
  info.si_utime = usage.user_time / kUserTick;
  info.si_stime = usage.system_time / kUserTick;
  return info;
}

[[gnu::noinline]] void gather_child_signals(Process& process) {
  process.for_each_thread([&](Task& thread) {
    if (siginfo_t info; thread.signals.queue.take(kChildSignal, info)) {
      static_cast<void>(process.signals.queue.of(SIGCHLD).add(info, *thread.credentials().account,
                                                              RLIM64_INFINITY));
    }
  });
  pass_on_signals(process, kChildSignal);
  process.signals.arrivals.wake_all();
}

// The C library blocks every signal around fork, so a SIGCHLD that nobody wants must often be kept
// for a moment. Until the process shows an interest, it waits with the thread that made the child,
// and threads that run children of their own do not meet in the process's queue.
void send_child_signal(Task& thread, auto describe) {
  Process& parent = thread.process();
  ProcessSignals& signals = parent.signals;
  __sighandler_t handler = signals.actions.handler(SIGCHLD);
  if (handler == SIG_IGN) return;
  if (handler != SIG_DFL || signals.watches_children.load() || thread.is_traced()) {
    static_cast<void>(post_signal(parent, describe()));
    return;
  }
  if (!thread.signals.blocks(SIGCHLD)) return;
  static_cast<void>(post_signal(thread, describe()));
  if (signals.watches_children.load()) gather_child_signals(parent);
}

void send_child_signal(Task& thread, Process& child, int status) {
  send_child_signal(thread, [&] { return child_signal(child, SIGCHLD, status); });
}

bool wants_stops(const Task& parent) {
  return !(parent.process().signals.actions.get(SIGCHLD).sa_flags & SA_NOCLDSTOP);
}

// The caller holds job_lock.
void report(Process& child, int status) {
  child.report_job_change(status);
  Task* parent = child.parent_thread.load(acquire);  // pairs with Children::append()
  if (parent && wants_stops(*parent)) send_child_signal(*parent, child, status);
}

unsigned alert_threads(Process& process) {
  unsigned count = 0;
  process.for_each_thread([&](Task& thread) {
    alert(thread);
    count++;
  });
  return count;
}

}  // namespace

siginfo_t describe_status(int signal, int status) {
  siginfo_t info = blank_signal(signal, CLD_EXITED);
  info.si_status = status >> 8 & 0xff;
  if (status == kContinuedStatus) {
    info.si_code = CLD_CONTINUED;
    info.si_status = SIGCONT;
  } else if ((status & 0xff) == kStoppedStatus) {
    info.si_code = CLD_STOPPED;
  } else if (status & 0x7f) {
    info.si_code = status & kDumpedStatus ? CLD_DUMPED : CLD_KILLED;
    info.si_status = status & 0x7f;
  }
  return info;
}

void declare_interest(Process& process, SignalSet signals) {
  if (!(signals & kChildSignal) || process.signals.watches_children.load()) return;
  process.signals.watches_children.store(true);
  gather_child_signals(process);
}

bool discards_children(const Process& parent) {
  sigaction action = parent.signals.actions.get(SIGCHLD);
  return action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT;
}

void signal_child_exit(Task& parent, Process& child, int status) {
  if (child.exit_signal == SIGCHLD) {
    send_child_signal(parent, child, status);
  } else if (is_signal(child.exit_signal)) {
    static_cast<void>(
        post_signal(parent.process(), child_signal(child, child.exit_signal, status)));
  }
}

void signal_tracer(Task& tracer, Process& tracee, int tid, int status, bool is_group_stop) {
  bool is_stop = (status & 0xff) == kStoppedStatus;
  if (is_stop && !wants_stops(tracer)) return;
  send_child_signal(tracer, [&] {
    siginfo_t info = child_signal(tracee, SIGCHLD, status);
    info.si_pid = id_seen_by(tracer.process(), tid);
    if (is_stop) info.si_status &= 0x7f;
    if (is_stop && !is_group_stop) info.si_code = CLD_TRAPPED;
    return info;
  });
}

void signal_parent_exit(const Task& parent, Process& child) {
  if (!child.signals.watches_parent.load()) return;
  SignalSet wanted = 0;
  child.for_each_thread([&](Task& thread) {
    if (int signal = thread.signals.parent_death_signal.load()) wanted |= signal_set(signal);
  });
  for (unsigned bit : SetBits(wanted)) {
    siginfo_t info = signal_from(parent, static_cast<int>(bit) + 1, SI_USER);
    static_cast<void>(send_as_user(parent, child, info));
  }
}

[[gnu::noinline]] void stop_process(Process& process, int signal, u32 continuations) {
  ProcessSignals& signals = process.signals;
  bool was_stopped = false;
  auto overtaken = [&] { return signals.continuations.load() != continuations; };
  {
    // Of this and an exit that orphans the group, one sees the other.
    MembershipFreeze freeze;
    process.group()->has_stopped.store(true);  // pairs with check_for_orphaning()
    // No shell would ever continue an orphaned group.
    if (signal != SIGSTOP && process.group()->is_orphaned()) return;
    Holding holding(signals.job_lock);
    if (overtaken()) return;
    signals.stop_signal = signal;
    signals.stops.fetch_add(1);
    was_stopped = signals.stopped.exchange(true);  // tracers may have resumed some threads since
  }
  // The parent must not hear of it while another thread still runs the program.
  if (alert_threads(process) > 1) await_grace_period();
  Holding holding(signals.job_lock);
  if (!overtaken() && !was_stopped) report(process, signal << 8 | kStoppedStatus);
}

[[gnu::noinline]] void continue_process(Process& process) {
  Holding holding(process.signals.job_lock);
  discard_signals(process, kStopsByDefault);
  process.signals.continuations.fetch_add(1);
  if (!process.signals.stopped.exchange(false)) return;
  report(process, kContinuedStatus);
  alert_threads(process);
}
