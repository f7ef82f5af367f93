#include "fs/procfs/subject.hh"

#include "kernel/ptrace/tracing.hh"
#include "kernel/task/targets.hh"

namespace proc {

Result<Subject> SubjectId::find() const {
  if (pid_ == 0) return Subject{*this, index_};
  Borrowed<Process> process = find_process(pid_);
  if (!process || process->start_time != start_time_) return Error(ESRCH);
  Borrowed<Task> task = find_task(tid_ ?: pid_);
  if (tid_ && (!task || &task->process() != process.get())) return Error(ESRCH);
  if (!task) task = process->any_thread();
  return Subject{*this, index_, process.get(), task.get(), tid_ != 0};
}

const char* Subject::state() const {
  // A process has the state of its first thread, even while others live on.
  if (!task || task->tid != number()) return "Z (zombie)";
  if (is_in_traced_stop(*task)) return "t (tracing stop)";
  if (task->is_traced() ? task->must_stop() : is_stopped(*process)) return "T (stopped)";
  if (task->state.load() != Task::State::kAsleep) return "R (running)";
  return task->lent_space.load(relaxed) ? "D (disk sleep)" : "S (sleeping)";
}

const Credentials* Subject::credentials() const {
  const Task* thread = remains();
  return thread ? thread->identity.get() : nullptr;
}

AddressSpace* Subject::space() const {
  return task ? task->address_space.get() ?: task->lent_space.load(relaxed) : nullptr;
}

Result<> Subject::check_access() const {
  const Credentials &own = current_task().credentials(), *other = credentials();
  bool allowed =
      task ? may_inspect(current_task(), *task)
           : own.can(CAP_SYS_PTRACE) || (other && owns(own, &Credentials::Ids::fs, *other));
  return allowed ? Result<>() : Error(EACCES);
}

Result<AddressSpace*> Subject::private_space() const {
  if (!task) return TRY(check_access()), nullptr;
  Result<Borrowed<AddressSpace>> space = space_to_inspect(current_task(), *task);
  if (!space) return Error(EACCES);
  return space->get();
}

}  // namespace proc
