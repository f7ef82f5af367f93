#include "kernel/ptrace/tracee.hh"

#include "kernel/signal/routing.hh"

namespace {

Result<> make_tracer(Process& process) {
  if (Tracer::of(process)) return {};
  Ref<Tracer> made = TRY(make_ref<Tracer>());
  Holding holding(process.group_lock);  // its children may be asking to be traced
  if (!Tracer::of(process)) process.reports.tracer = std::move(made);
  return {};
}

}  // namespace

Result<Ref<Tracee>> Tracee::create(Task& task, const TraceTerms& terms, Process& tracer_process) {
  TRY(make_tracer(tracer_process));
  return make_ref<Tracee>(task, terms, tracer_process);
}

Tracee::Tracee(Task& task, const TraceTerms& terms, Process& tracer_process)
    : Refcounted(Mode::kEager),
      id(task.tid),
      task(&task),
      process(task.process()),
      tracer_process(tracer_process),
      terms(terms),
      seen_continuations(process->signals.continuations.load()) {}

// Each store here is followed by a look at `exiting`, and exit_thread() does the two the other way
// round. So a thread that exits either is refused, or finds the link.
Result<> Tracee::link(bool (*confirm)(Tracee&)) {
  terms.tracer_thread->signals.demand(Demand::kTracing);
  Tracee* none = nullptr;
  if (terms.tracer_thread->exiting.load() || !task->tracee.compare_exchange_strong(none, this))
    return Error(EPERM);
  if (task->exiting.load() || (confirm && !confirm(*this))) {
    state = State::kDetached;
    task->tracee.store(nullptr);
    return Error(EPERM);
  }
  id = task->tid;
  ref();
  tracer().tracees.insert(this);
  task->signals.demand(Demand::kTraced);
  return {};
}

void Tracee::unlink() {
  withdraw_report();
  tracer().tracees.remove(this);
  state = State::kDetached;
  if (task) {
    task->signals.excused_stop.store(0);
    task->signals.drop(Demand::kTraced | Demand::kTrap);
    task->tracee.store(nullptr);
    alert(*task);
  } else if (kept_id.number()) {
    kept_id.release();
  } else {
    process->ended_tracee.store(nullptr);
  }
  unref();
}

void Tracee::rename(int new_id) {
  tracer().tracees.remove(this);
  id = new_id;
  tracer().renames++;
  tracer().tracees.insert(this);
}

void Tracee::report(int wait_status) {
  if (std::exchange(status, wait_status) == kNoReport) tracer().reports.push_back(this);
  last_user = current_task().credentials().user.real;
  bool is_group_stop =
      state == State::kStopped && (!stop_info || wait_status >> 16 == PTRACE_EVENT_STOP);
  signal_tracer(*terms.tracer_thread, *process, id, wait_status, is_group_stop);
}

void Tracee::withdraw_report() {
  if (std::exchange(status, kNoReport) != kNoReport) tracer().reports.remove(this);
}

// A parent that had never traced when it began to wait for one child is in that child's queue.
void Tracee::wake_waiters() const {
  tracer_process->any_child_changed.wake_all();
  process->changed.wake_all();
}

bool Tracee::may_leave_stop() {
  Holding holding(tracer().lock);
  if (is_held()) return false;
  if (state == State::kListening && !task->is_killed() && !task->must_stop() &&
      !task->signals.has(Demand::kTrap) && seen_continuations == process->signals.continuations)
    return false;
  if (state != State::kDetached) state = State::kRunning;
  withdraw_report();
  return true;
}

int Tracee::stop(int code, siginfo_t* info, u64 message, int signal) {
  Task& self = current_task();
  if (!try_ref()) return signal;
  auto held = Ref<Tracee>::adopt(this);
  registers.park(self);
  {
    Holding holding(tracer().lock);
    if (state == State::kDetached || (self.is_killed() && !is_doomed)) return signal;
    state = State::kStopped;
    stop_info = info, stop_message = message, resume_signal = signal;
    self.signals.drop(Demand::kTrap);
    report(code << 8 | kStoppedStatus);
  }
  wake_waiters();
  do sleep_until();
  while (!may_leave_stop());
  registers.restore(self);
  return resume_signal;
}

int Tracee::trap(int code, u64 message) {
  siginfo_t info = signal_from(current_task(), code & 0x7f, code);
  info.si_pid = current_task().tid;
  return stop(code, &info, message);
}
