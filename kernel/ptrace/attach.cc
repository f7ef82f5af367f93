#include "kernel/ptrace/attach.hh"

#include "kernel/ptrace/tracee.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/routing.hh"
#include "kernel/task/targets.hh"

namespace {

bool may_trace(const Task& caller, const Task& target) {
  return &target.process() != &caller.process() &&
         may_inspect(caller, target, &Credentials::Ids::real);
}

// A thread that gains rights in execve looks for a tracer afterwards. So of it and this second
// check, one sees the other.
bool may_still_trace(Tracee& tracee) {
  return space_to_inspect(current_task(), *tracee.task, &Credentials::Ids::real).error() == 0;
}

// Debuggers expect that a thread which was stopped already can be inspected at once. One that
// sleeps in the kernel with signals held off is not waited for long.
void await_first_stop(Tracee& tracee) {
  auto has_stopped = [&] {
    Holding holding(tracee.tracer().lock);
    return tracee.state != Tracee::State::kRunning || !is_stopped(*tracee.process);
  };
  static_cast<void>(tracee.process->changed.wait(has_stopped, monotonic_now() + kSecond,
                                                 Interrupt::kFatalSignal));
}

}  // namespace

Result<> check_options(const Task& caller, u64 options) {
  if (options & ~PTRACE_O_MASK) return Error(EINVAL);
  bool may_suspend = caller.credentials().can(CAP_SYS_ADMIN) && !caller.call_filters &&
                     !has_suspended_filters(caller);
  return options & PTRACE_O_SUSPEND_SECCOMP && !may_suspend ? Error(EPERM) : Result<>();
}

Result<> ask_to_be_traced(Task& task) {
  Task* parent = task.process().parent_thread.load(acquire);  // pairs with Children::append()
  if (!parent || tracee_of(task)) return Error(EPERM);
  const Credentials& above = parent->credentials();
  if (outranks(task, *parent) && !above.can(CAP_SYS_PTRACE)) return Error(EPERM);
  // The parent has not asked for this, and so lends none of its rights.
  TraceTerms terms = {parent, 0, false, task.credentials().can(CAP_SYS_PTRACE)};
  Ref<Tracee> tracee = TRY(Tracee::create(task, terms, parent->process()));
  Holding holding(tracee->tracer().lock);
  request_attention();
  return tracee->link();
}

Result<> attach(Task& caller, Task& target, std::optional<u32> options) {
  if (!may_trace(caller, target) || target.exiting.load()) return Error(EPERM);
  TraceTerms terms = {&caller, options.value_or(0), options.has_value(),
                      caller.credentials().can(CAP_SYS_PTRACE)};
  Ref<Tracee> tracee = TRY(Tracee::create(target, terms, caller.process()));
  {
    Holding holding(tracee->tracer().lock);
    TRY(tracee->link(may_still_trace));
  }
  if (!terms.is_seized) send_signal(target, SIGSTOP);
  alert(target);
  await_first_stop(*tracee);
  return {};
}
