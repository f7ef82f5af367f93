// Finding the task or process that a call names, and asking whose it is.
#pragma once

#include "kernel/task/membership.hh"
#include "kernel/task/pid_namespace.hh"

// Zero names the caller. ESRCH if there is no such task. A first thread that has ended is found
// until its process is reaped, and has nothing but its identity and its scheduling.
inline Result<Borrowed<Task>> task_named(Task& caller, int tid) {
  if (tid == 0) return Borrowed(&caller);
  tid = id_meant_by(caller.process(), tid);
  Borrowed<Task> task = tid > 0 ? find_task(tid) : nullptr;
  if (Borrowed<Process> process = !task && tid > 0 ? find_process(tid) : nullptr)
    task = process->ended_first_thread.load(acquire);  // pairs with leave_process()
  if (!task) return Error(ESRCH);
  return task;
}

// As on Linux, any thread's ID names its process.
inline Borrowed<Process> find_process_or_owner(int id) {
  if (id <= 0) return nullptr;
  if (Borrowed<Process> process = find_process(id)) return process;
  Borrowed<Task> task = find_task(id);
  return task ? &task->process() : nullptr;
}

// The same for an ID that the caller has given.
inline Borrowed<Process> process_meant_by(const Task& caller, int id) {
  return find_process_or_owner(id_meant_by(caller.process(), id));
}

inline Borrowed<ProcessGroup> find_group(int id) {
  Borrowed<Process> leader = find_process(id);
  if (leader && leader->group()->id() == id) return leader->group();
  Borrowed<ProcessGroup> found;
  any_member(id, [&](Process& member) {
    found = member.group();
    return true;
  });
  return found;
}

// Null for a task that is exiting, and for a zombie.
inline Borrowed<const Credentials> credentials_of(const Task& task) {
  return task.identity.borrow().get();
}
inline Borrowed<const Credentials> credentials_of(Process& process) {
  Borrowed<Task> task = process.any_thread();
  return task ? credentials_of(*task) : nullptr;
}

inline Credentials::Ids user_ids_of(Process& process) {
  if (Borrowed<const Credentials> credentials = credentials_of(process)) return credentials->user;
  return process.last_user;
}

// Whether the target could regain rights that the caller cannot, and so is not its to hinder.
inline bool outranks(const Task& target, const Task& caller) {
  return target.credentials().capabilities.permitted & ~caller.credentials().capabilities.permitted;
}

inline bool may_reschedule(const Task& caller, const Task& target) {
  u32 own = caller.credentials().user.effective;
  Credentials::Ids other = target.credentials().user;
  return caller.credentials().can(CAP_SYS_NICE) ||
         ((own == other.real || own == other.effective) && !outranks(target, caller));
}

// Whether every user and group ID of `other` is the caller's `which`.
inline bool owns(const Credentials& own, u32 Credentials::Ids::* which, const Credentials& other) {
  auto all_are = [](Credentials::Ids ids, u32 id) {
    return ids.real == id && ids.effective == id && ids.saved == id;
  };
  return all_are(other.user, own.user.*which) && all_are(other.group, own.group.*which);
}

// Its own, or the one that it has lent to its child. Null if it has neither.
inline Borrowed<AddressSpace> space_in_use_by(const Task& thread) {
  return thread.address_space.borrow().get() ?: thread.lent_space.load(relaxed);
}

// Whether the thread's memory is open to other processes of its user.
inline bool is_dumpable(const Task& thread) {
  Borrowed<AddressSpace> space = space_in_use_by(thread);
  return space && space->image.dumpable;
}

// Whether the caller may see the thread's memory and descriptors. As on Linux, it is judged by its
// IDs for files when it comes through /proc, and otherwise by its real ones.
inline bool may_inspect(const Task& caller, const Task& thread,
                        u32 Credentials::Ids::* which = &Credentials::Ids::fs) {
  if (caller.credentials().can(CAP_SYS_PTRACE) || &thread.process() == &caller.process())
    return true;
  Borrowed<const Credentials> other = credentials_of(thread);
  std::atomic_thread_fence(acquire);  // pairs with replace_ids()
  const Capabilities& own = caller.credentials().capabilities;
  CapabilitySet held = which == &Credentials::Ids::fs ? own.effective : own.permitted;
  return other && owns(caller.credentials(), which, *other) &&
         !(other->capabilities.permitted & ~held) && is_dumpable(thread);
}

inline bool may_inspect(const Task& caller, Process& target) {
  Borrowed<Task> thread = target.any_thread();
  return thread ? may_inspect(caller, *thread) : caller.credentials().can(CAP_SYS_PTRACE);
}

// The thread's address space, or null if it has none. EPERM unless the caller may inspect it.
//
// execve changes a thread's identity while it has no space. So if it has the same space before
// and after the check, the identity that was checked is that space's.
inline Result<Borrowed<AddressSpace>> space_to_inspect(
    const Task& caller, const Task& thread, u32 Credentials::Ids::* which = &Credentials::Ids::fs) {
  for (;;) {
    Borrowed<AddressSpace> space = thread.address_space.borrow();
    if (!may_inspect(caller, thread, which)) return Error(EPERM);
    std::atomic_thread_fence(acquire);  // pairs with install_program()
    if (thread.address_space.borrow().get() == space.get()) return space;
  }
}

// Keeps as much of the name as fits. A process has the name of its first thread.
inline void rename_task(Task& task, std::string_view name) {
  decltype(task.name) padded{};
  name.copy(padded.data(), padded.size() - 1);
  task.name = padded;
  if (task.tid == task.process().pid()) task.process().name = padded;
}
