#include "kernel/proc/exit.hh"

#include "fs/program.hh"
#include "kernel/ipc/sysv/semaphores.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/sched/futex.hh"
#include "kernel/signal/signal.hh"
#include "kernel/tty/terminal.hh"

namespace {

void order_others_to_exit(Process::Threads& threads, const Task& caller) {
  for (ThreadLink& thread : threads.live) {
    if (&thread != &caller) order_thread_to_exit(static_cast<Task&>(thread));
  }
}

// Divides the exact run time in the proportion that the ticks found.
Usage final_usage(const Task& task) {
  Usage usage = task.usage;
  usage.run_time = task.cpu_time();
  if (usage.system_time > 0) {
    Nanoseconds sampled = usage.user_time + usage.system_time;
    usage.system_time =
        static_cast<Nanoseconds>(__int128{usage.run_time} * usage.system_time / sampled);
  }
  usage.user_time = usage.run_time - usage.system_time;
  return usage;
}

// Nothing would ever continue the stopped members of a group that has lost its last outside parent.
void check_for_orphaning(ProcessGroup& group, const ProcessGroup& above) {
  if (!group.has_stopped.load(relaxed) || &group == &above || &group.session() != &above.session())
    return;
  bool any_stopped = false;
  for_each_process([&](Process& member) {
    any_stopped |= member.group().get() == &group && is_stopped(member);
  });
  if (!any_stopped || !group.is_orphaned()) return;
  send_signal_to_group(group.id(), SIGHUP);
  send_signal_to_group(group.id(), SIGCONT);
}

// Both are borrowed, and the child may have been reaped already.
void announce_death(Process& parent, Process& child, int status) {
  signal_child_exit(parent, child, status);
  if (child.exit_signal == SIGCHLD && discards_children(parent)) {
    child.with_parent([&](Task&, Task::Children& children) {
      if (!child.reaped) children.reap(child);
    });
  }
  child.changed.wake_all();
  parent.any_child_changed.wake_all();
}

struct Move {
  Process* child = nullptr;
  Process* heir = nullptr;
  std::optional<int> exit_status;  // one that ends after the move tells its new parent itself
};

// Moves one of the dying thread's children, if it has any, to a thread of a locked process.
Move move_child(Task& dying, Process::Threads& heirs) {
  auto children = dying.children.lock();
  Process* child = children->list.pop_front();
  if (!child) return {};
  Task& heir = *static_cast<Task*>(heirs.live.front());
  auto adopted = heir.children.lock();
  child->parent_thread.store(&heir, release);
  if (&heir.process() != &dying.process()) child->exit_signal = SIGCHLD;
  adopted->add(*child);
  return {child, &heir.process(), child->is_zombie() ? child->report : std::nullopt};
}

// The nearest ancestor that takes in orphans and is still alive gets it.
Move rehome_child(Task& dying) {
  for (Borrowed<Process> heir = dying.process().parent(); heir; heir = heir->parent()) {
    if (!heir->adopts_orphans.load(relaxed)) continue;
    auto threads = heir->threads.lock();
    if (threads->count > 0) return move_child(dying, *threads);
  }
  return move_child(dying, *init_process().threads.lock());
}

void send_parent_death_signal(Process& child) {
  if (int signal = child.signals.parent_death_signal.load(relaxed)) send_signal(child, signal);
}

void orphan_children(Task& dying) {
  while (!dying.children.lock()->list.empty()) {
    auto [child, heir, status] = rehome_child(dying);
    if (!child) return;
    if (status) announce_death(*heir, *child, *status);
    send_parent_death_signal(*child);
    check_for_orphaning(*child->group(), *dying.process().group());
  }
}

void end_process(Task& last, int status) {
  Process& process = last.process();
  release_signals(process);
  release_record_locks(process);
  undo_semaphore_operations(process);
  if (Session& session = process.group()->session(); session.id() == process.pid())
    hang_up_session(session);
  orphan_children(last);

  Process* parent = nullptr;
  process.with_parent([&](Task& thread, Task::Children& children) {
    parent = &thread.process();
    process.zombie.store(true, release);
    children.set_report(process, status);
  });
  check_for_orphaning(*process.group(), *parent->group());
  announce_death(*parent, process, status);
}

// Returns the process's exit status if this was its last thread.
std::optional<int> leave_process(Task& task, int status) {
  Process& process = task.process();
  auto threads = process.threads.lock();
  threads->live.remove(&task);
  threads->past += final_usage(task);
  if (task.tid == process.pid()) {
    process.id.task.store(nullptr, relaxed);
  } else {
    task.thread_id.release();
  }
  bool last = --threads->count == 0;
  if (last && &process == &init_process()) panic("init ended, with wait status 0x%x", status);
  while (!last && move_child(task, *threads).child) continue;
  threads->past_children += task.children.lock()->reaped;
  if (threads->sole_survivor && threads->count == 1) wake(*threads->sole_survivor);
  if (!last) return std::nullopt;
  (process.total_usage = threads->past) += threads->past_children;
  return threads->exit_status.value_or(status);
}

}  // namespace

void Task::Children::reap(Process& child) {
  list.remove(&child);
  child.reaped = true;
  child.parent_thread.store(nullptr, release);
  child.id.release();
  child.unref();
}

void finish_with_space(Task& task) {
  if (task.address_space) release_futexes(task);
  task.clear_child_tid = task.robust_list = 0;
  if (!task.vfork_gate) return;
  AddressSpace::deactivate();
  std::exchange(task.vfork_gate, nullptr)->open();
}

void exit_thread(Task& task, int status) {
  task.exiting.store(true);
  task.process().last_uid = static_cast<int>(task.credentials().user.real);
  release_signals(task);
  task.fd_table = nullptr;
  task.fs_context = nullptr;
  // pthread_join returns once the word is clear, and the thread should be gone by then.
  std::optional<int> process_status = leave_process(task, status);
  finish_with_space(task);
  if (process_status) end_process(task, *process_status);
  leave_for_good();
}

void exit_process(Task& task, int status) {
  {
    auto threads = task.process().threads.lock();
    // A thread that execve is ending takes nothing with it.
    if (!threads->exit_status && (!threads->sole_survivor || threads->sole_survivor == &task)) {
      threads->exit_status = status;
      order_others_to_exit(*threads, task);
    }
  }
  exit_thread(task, status);
}

Result<> end_other_threads(Task& task) {
  Process& process = task.process();
  {
    auto threads = process.threads.lock();
    if (threads->exit_status || threads->sole_survivor) return Error(ERESTARTNOINTR);
    if (threads->count == 1 && task.tid == process.pid()) return {};
    threads->sole_survivor = &task;
    order_others_to_exit(*threads, task);
  }
  while (process.threads.lock()->count > 1) sleep_until();
  process.threads.lock()->sole_survivor = nullptr;

  if (task.tid == process.pid()) return {};
  task.thread_id.release();
  task.tid = process.pid();
  process.id.task.store(&task, release);
  return {};
}

SYSCALL(exit, int status) { exit_thread(task, (status & 0xff) << 8); }

SYSCALL(exit_group, int status) {
  task.note_memory();
  exit_process(task, (status & 0xff) << 8);
}
