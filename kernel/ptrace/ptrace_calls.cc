// The ptrace call: finding the tracee, resuming it, and reaching its memory.
#include "kernel/ptrace/attach.hh"
#include "kernel/ptrace/inspection.hh"
#include "kernel/ptrace/remote_memory.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

// Under the tracer's lock. Only the thread that attached may make requests.
Result<Tracee*> find_tracee(const Tracer& tracer, const Task& caller, int id) {
  Tracee* tracee = tracer.find(id_meant_by(caller.process(), id));
  if (!tracee || tracee->terms.tracer_thread != &caller) return Error(ESRCH);
  return tracee;
}

Result<> seize(Task& caller, Task& target, u64 address, u64 options) {
  Result<> checked = check_options(caller, options);
  if (address || checked.error() == EINVAL) return Error(EIO);
  TRY(checked);
  return attach(caller, target, options);
}

Result<> interrupt(Tracee& tracee) {
  if (!tracee.terms.is_seized) return Error(EIO);
  if (!tracee.task) return {};
  tracee.task->signals.demand(Demand::kTrap);
  alert(*tracee.task);
  return {};
}

// The thread stays where it is, and stops anew at the next change in its process's job.
Result<> listen(Tracee& tracee) {
  if (!tracee.terms.is_seized || !tracee.stop_info ||
      tracee.stop_info->si_code >> 8 != PTRACE_EVENT_STOP)
    return Error(EIO);
  tracee.withdraw_report();
  tracee.task->signals.drop(Demand::kTrap);  // this stop has answered any earlier interruption
  tracee.state = Tracee::State::kListening;
  wake(*tracee.task);
  return {};
}

// With no pace, it is detached.
Result<> resume(Tracee& tracee, std::optional<Tracee::Pace> pace, u64 signal) {
  if (signal > kLastSignal) return Error(EIO);
  tracee.resume_signal = static_cast<int>(signal);
  if (!pace) return tracee.unlink(), Result<>();
  tracee.withdraw_report();
  tracee.pace = *pace;
  tracee.state = Tracee::State::kRunning;
  wake(*tracee.task);
  return {};
}

Result<> set_options(Tracee& tracee, u64 options) {
  TRY(check_options(current_task(), options));
  tracee.terms.options = options;
  return {};
}

Result<long> control(Tracee& tracee, long request, u64 address, u64 data) {
  using Pace = Tracee::Pace;
  auto resume_at = [&](Pace pace) { return zero_or_error(resume(tracee, pace, data)); };
  if (request == PTRACE_INTERRUPT) return zero_or_error(interrupt(tracee));
  if (request == PTRACE_KILL) {
    if (tracee.task) send_signal(*tracee.task, SIGKILL);
    return 0;
  }
  if (!tracee.is_held()) return Error(ESRCH);
  switch (request) {
    case PTRACE_CONT: return resume_at({});
    case PTRACE_SYSCALL: return resume_at({.stops_at_calls = true});
    case PTRACE_SINGLESTEP: return resume_at({.steps = true});
    case PTRACE_SYSEMU: return resume_at({.skips_calls = true});
    case PTRACE_SYSEMU_SINGLESTEP: return resume_at({.steps = true, .skips_calls = true});
    case PTRACE_DETACH: return zero_or_error(resume(tracee, std::nullopt, data));
    case PTRACE_LISTEN: return zero_or_error(listen(tracee));
    case PTRACE_SETOPTIONS:
    case PTRACE_OLDSETOPTIONS: return zero_or_error(set_options(tracee, data));
    default: return inspect(tracee, request, address, data);
  }
}

// A program that its tracer may not read stays traced, but its memory is closed.
Result<Ref<AddressSpace>> space_of_tracee(Tracer& tracer, const Task& caller, int id) {
  Holding holding(tracer.lock);
  Tracee& tracee = *TRY(find_tracee(tracer, caller, id));
  if (!tracee.is_held()) return Error(ESRCH);
  auto space = Ref<AddressSpace>::upgrade(space_in_use_by(*tracee.task));
  if (!space || !(space->image.dumpable || tracee.terms.is_privileged)) return Error(EIO);
  return space;
}

Result<> access_word(AddressSpace& space, Access access, u64 address, u64& word) {
  Result<> done = access_by_force(space, access, address, {reinterpret_cast<u8*>(&word), 8});
  return done ? done : Error(EIO);
}

}  // namespace

REPEATABLE_SYSCALL(ptrace, long request, int id, u64 address, u64 data) {
  if (request == PTRACE_TRACEME) return zero_or_error(ask_to_be_traced(task));
  if (id <= 0) return Error(ESRCH);
  if (request == PTRACE_ATTACH) return zero_or_error(attach(task, *TRY(task_named(task, id)), {}));
  if (request == PTRACE_SEIZE)
    return zero_or_error(seize(task, *TRY(task_named(task, id)), address, data));

  Tracer* tracer = Tracer::of(task.process());
  if (!tracer) return Error(ESRCH);
  if (request == PTRACE_PEEKTEXT || request == PTRACE_PEEKDATA) {
    u64 word = 0;
    Ref<AddressSpace> space = TRY(space_of_tracee(*tracer, task, id));
    TRY(access_word(*space, Access::kRead, address, word));
    return zero_or_error(UserOut<u64>(data).store(word));
  }
  if (request == PTRACE_POKETEXT || request == PTRACE_POKEDATA) {
    Ref<AddressSpace> space = TRY(space_of_tracee(*tracer, task, id));
    return zero_or_error(access_word(*space, Access::kWrite, address, data));
  }
  Holding holding(tracer->lock);
  return control(*TRY(find_tracee(*tracer, task, id)), request, address, data);
}
