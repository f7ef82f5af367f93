// A task's IDs, and process groups and sessions.
#include "kernel/process/groups.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/targets.hh"

namespace {

Result<Borrowed<Process>> process_named(Task& caller, int pid) {
  Borrowed<Process> process = pid == 0 ? &caller.process() : process_meant_by(caller, pid);
  if (!process) return Error(ESRCH);
  return process;
}

void move_to(Process& process, Ref<ProcessGroup> group) {
  MembershipChange change;
  if (is_stopped(process)) group->has_stopped.store(true);
  change_group(process, std::move(group));
}

}  // namespace

Result<> lead_new_group(Process& process, Session* session) {
  Ref<Session> own = session ? Ref(*session) : TRY(make_ref<Session>(process.pid()));
  move_to(process, TRY(make_ref<ProcessGroup>(process.pid(), std::move(own))));
  process.has_led_group = true;
  return {};
}

Result<> join_group(Process& process, int id) {
  if (id < 0) return Error(EINVAL);
  id = id == 0 ? process.pid() : id_from_caller(id);
  Session& session = process.group()->session();
  if (session.id() == process.pid()) return Error(EPERM);

  // A shell and its child both do this, and must not make a group each.
  Holding holding(process.group_lock);
  bool may_exist = id != process.pid() || process.has_led_group;
  Ref<ProcessGroup> group = Ref<ProcessGroup>::upgrade(may_exist ? find_group(id) : nullptr);
  if (!group && id == process.pid()) return lead_new_group(process, &session);
  if (!group || &group->session() != &session) return Error(EPERM);
  move_to(process, std::move(group));
  return {};
}

SYSCALL(getpid) { return task.process().local_pid; }
SYSCALL(gettid) { return task.local_tid; }

// A parent is in the same PID namespace, or else in one that the child cannot see.
SYSCALL(getppid) {
  Borrowed<Process> parent = task.process().parent();
  return parent && parent->pid_namespace == task.process().pid_namespace ? parent->local_pid : 0;
}

SYSCALL(getpgrp) { return id_for_caller(task.process().group()->id()); }
SYSCALL(getpgid, int pid) { return id_for_caller(TRY(process_named(task, pid))->group()->id()); }
SYSCALL(getsid, int pid) {
  return id_for_caller(TRY(process_named(task, pid))->group()->session().id());
}

REPEATABLE_SYSCALL(setpgid, int pid, int id) {
  if ((id ?: pid) < 0) return Error(EINVAL);
  Process& caller = task.process();
  Process& target = *TRY(process_named(task, pid));
  if (pid != 0 && id_from_caller(pid) != target.pid()) return Error(EINVAL);
  if (&target != &caller) {
    if (target.parent().get() != &caller) return Error(ESRCH);
    if (&target.group()->session() != &caller.group()->session()) return Error(EPERM);
    if (target.has_execed) return Error(EACCES);
  }
  return zero_or_error(join_group(target, id));
}

REPEATABLE_SYSCALL(setsid) {
  Process& process = task.process();
  Holding holding(process.group_lock);
  if (process.has_led_group && find_group(process.pid())) return Error(EPERM);
  TRY(lead_new_group(process, nullptr));
  return process.local_pid;
}
