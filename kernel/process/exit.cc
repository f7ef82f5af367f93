#include "kernel/process/exit.hh"

#include "kernel/futex/futex.hh"
#include "kernel/process/namespace_exit.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

// In place of the exit signal of an orphan whose namespace has lost its init. Nobody waits for it.
constexpr int kDisowned = -1;

// The process makes no more threads by now.
void order_others_to_exit(Process& process) {
  process.threads.for_each_slowly([](Task& thread) {
    if (&thread != &current_task()) order_thread_to_exit(thread);
  });
}

// Nothing would ever continue the stopped members of a group that has lost its last outside parent.
void check_for_orphaning(ProcessGroup& group, const ProcessGroup& above) {
  if (&group == &above || &group.session() != &above.session()) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with stop_process()
  if (!group.has_stopped.load(relaxed)) return;
  {
    MembershipFreeze freeze;
    auto has_stopped = [](Process& member) { return is_stopped(member) && !member.is_zombie(); };
    if (!any_member(group.id(), has_stopped) || !group.is_orphaned()) return;
  }
  send_signal_to_group(group.id(), SIGHUP);
  send_signal_to_group(group.id(), SIGCONT);
}

// Under the zombie's family lock. Returns whether it is reaped.
bool reap_if_unwanted(const Process& parent, Process& zombie) {
  bool is_unwanted =
      zombie.exit_signal == SIGCHLD ? discards_children(parent) : zombie.exit_signal == kDisowned;
  if (is_unwanted) reap(zombie);
  return is_unwanted;
}

// Both are borrowed, and the child may have been reaped already.
void wake_waiters(Process& parent, Process& child) {
  child.changed.wake_all();
  parent.any_child_changed.wake_all();
}

struct Move {
  Process* child = nullptr;
  Task* new_parent = nullptr;
  std::optional<int> exit_status;  // one that ends after the move tells its new parent itself
  bool has_reaped = false;
};

// Moves one of the dying thread's children, if it has any. The new parent's process is locked.
Move move_child(Task& dying, ThreadLink& new_parent_link) {
  Task& new_parent = static_cast<Task&>(new_parent_link);
  auto children = dying.children.lock();
  for (ChildLink& link : children->list) {
    auto& child = static_cast<Process&>(link);
    auto adopted = new_parent.children.lock();
    Holding holding(child.family_lock);
    if (child.is_reaped()) {
      children->detach(dying, child);
      continue;
    }
    bool is_orphan = &new_parent.process() != &dying.process();
    bool stays = new_parent.process().pid_namespace == dying.process().pid_namespace;
    if (is_orphan) child.exit_signal = stays ? SIGCHLD : kDisowned;
    children->hand_over(dying, child, *adopted, new_parent);
    // A zombie with no report is still its tracer's.
    if (!is_orphan || !child.is_zombie() || !child.report_queue) return {&child, &new_parent};
    return {&child, &new_parent, child.report.load(relaxed),
            reap_if_unwanted(new_parent.process(), child)};
  }
  return {};
}

// Does nothing if the other process has no threads left.
std::optional<Move> move_child_to(Task& dying, Process& new_parent) {
  auto threads = new_parent.threads.lock();
  if (threads->count == 0) return std::nullopt;
  return move_child(dying, *threads->live.anchor());
}

// The nearest ancestor in the same PID namespace that takes in orphans and is still alive gets it.
Move reparent_child(Task& dying) {
  PidNamespace* home = dying.process().pid_namespace;
  for (Borrowed<Process> ancestor = dying.process().parent();
       ancestor && ancestor->pid_namespace == home; ancestor = ancestor->parent()) {
    if (!ancestor->adopts_orphans.load(relaxed)) continue;
    if (std::optional<Move> move = move_child_to(dying, *ancestor)) return *move;
  }
  if (Borrowed<Process> init = home ? home->init() : nullptr) {
    if (std::optional<Move> move = move_child_to(dying, *init)) return *move;
  }
  return *move_child_to(dying, init_process());
}

// Does nothing if every thread of the process is on its way out.
Move move_child_to_sibling(Task& dying) {
  auto threads = dying.process().threads.lock();
  for (ThreadLink& thread : threads->live) {
    if (!static_cast<Task&>(thread).exiting.load(relaxed)) return move_child(dying, thread);
  }
  return {};
}

// Moves the children one at a time, for as long as move(dying) finds them a home. A thread with
// none gets more only under its process's lock, so leave_process() sees any that this misses.
void give_up_children(Task& dying, Move (*move)(Task&)) {
  for (; dying.eldest_child.load(relaxed); yield_point()) {
    auto [child, new_parent, status, has_reaped] = move(dying);
    if (!child) return;
    if (has_reaped) unlink_reaped(*child);
    if (status) {
      signal_child_exit(*new_parent, *child, *status);
      wake_waiters(new_parent->process(), *child);
    }
    signal_parent_exit(dying, *child);
    if (&new_parent->process() != &dying.process())
      check_for_orphaning(*child->group(), *dying.process().group());
  }
}

// Returns the parent. The job lock keeps wait() from returning before the signal is there.
Process& make_zombie(Process& process, int status) {
  Task* parent = nullptr;
  bool is_reaped = false;
  {
    Holding holding(process.signals.job_lock);
    {
      Holding family(process.family_lock);
      parent = process.parent_thread.load(relaxed);
      process.set_report(status);
      process.life.store(Process::Life::kZombie, release);
      is_reaped = reap_if_unwanted(parent->process(), process);
    }
    signal_child_exit(*parent, process, status);
  }
  if (is_reaped) unlink_reaped(process);
  return parent->process();
}

void end_process(Task& last, int status) {
  Process& process = last.process();
  release_signals(process);
  process_exit_hooks.call(last);
  if (process.local_pid == 1) status = empty_namespace(last, status);
  give_up_children(last, reparent_child);

  Process* held_for = process.ended_tracee.load() ? process.parent().get() : nullptr;
  Process& parent =
      held_for && hold_for_tracer(process, status) ? *held_for : make_zombie(process, status);
  check_for_orphaning(*process.group(), *parent.group());
  wake_waiters(parent, process);
}

void release_thread_id(Task& task) {
  task.thread_id.release();
  task.thread_charge = {};
}

// Fails if the thread has anything to hand over to the others.
bool leave_quietly(Task& task) {
  return task.process().threads.try_remove(task, [&] {
    if (task.eldest_child.load(relaxed) || task.has_reaped) return false;
    release_thread_id(task);
    return true;
  });
}

// Returns the process's exit status if this was its last thread.
std::optional<int> leave_process(Task& task, int status) {
  live_tasks.add(-1);
  if (leave_quietly(task)) return std::nullopt;
  Process& process = task.process();
  auto threads = process.threads.lock();
  if (threads->count == 1) task.note_memory();
  threads.remove(task);
  if (task.tid == process.pid()) {
    if (!threads->exec_thread && !process.ended_first_thread.load(relaxed))
      process.ended_first_thread.store(&task, release);
    process.id.task.store(nullptr, release);
  } else {
    release_thread_id(task);
  }
  bool last = threads->count == 0;
  if (last && &process == &init_process()) panic("init ended, with wait status 0x%x", status);
  while (!last && move_child(task, *threads->live.anchor()).child) continue;
  if (task.has_reaped) threads->past_children += task.children.lock()->reaped;
  if (threads->exec_thread && threads->count == 1) wake(*threads->exec_thread);
  if (!last) return std::nullopt;
  process.last_user = task.credentials().user;
  threads->reported.scale(process.total_usage = threads->sum());
  if (threads->past_children.run_time) process.total_usage += threads->past_children;
  return threads->exit_status.value_or(status);
}

}  // namespace

void finish_with_space(Task& task) {
  release_futexes(task);
  if (!task.vfork_done) return;
  AddressSpace::deactivate();
  std::exchange(task.vfork_done, nullptr)->complete();
}

// A process's memory is free by the time that its parent hears of its end.
static void free_large_space(Task& task) {
  if (!task.address_space || !task.space().is_slow_to_free()) return;
  AddressSpace::deactivate();
  task.address_space = nullptr;
  flush_own_work();
}

void announce_end(Process& zombie, int status) {
  wake_waiters(make_zombie(zombie, status), zombie);
}

void exit_thread(Task& task, int status) {
  if (task.is_traced()) stop_before_exit(task, status);
  task.exiting.store(true);
  release_signals(task);
  ThreadSet& threads = task.process().threads;
  if (task.tid == task.process().pid()) threads.settle_references();
  bool leaves_work = task.fds().is_large() && task.fds().unique();
  threads.release(task.fd_table.exchange(nullptr));
  if (leaves_work) flush_own_work();
  threads.release(task.fs_context.exchange(nullptr));
  if (task.issuer) issuer_end_hooks.call(task);
  thread_exit_hooks.call(task);
  // Until its robust locks are marked, whoever wants one must still find its owner.
  abandon_robust_locks(task);
  give_up_children(task, move_child_to_sibling);
  if (task.signals.has(Demand::kTracing)) release_tracees(task, announce_end);
  if (task.is_traced()) report_thread_end(task, status);
  // pthread_join returns once the word is clear, and the thread should be gone by then.
  std::optional<int> process_status = leave_process(task, status);
  finish_with_space(task);
  if (process_status) {
    free_large_space(task);
    end_process(task, *process_status);
  }
  switch_after_exit();
}

std::optional<unsigned> claim_exit(Task& task, int status) {
  auto threads = task.process().threads.lock();
  // A thread that execve is ending takes nothing with it.
  if (threads->exit_status || (threads->exec_thread && threads->exec_thread != &task))
    return std::nullopt;
  threads->exit_status = status;
  return threads->count;
}

void exit_process(Task& task, int status) {
  if (claim_exit(task, status) > 1) order_others_to_exit(task.process());
  exit_thread(task, status);
}

void finish_claimed_exit(Task& task, int status) {
  task.process().threads.lock()->exit_status = status;
  order_others_to_exit(task.process());
  exit_thread(task, status);
}

void pause_until_exit(Task& task) {
  fpu::save(task.context.fpu_area());
  task.context.bases = task.context.current_bases();
  task.is_paused.store(true, release);  // pairs with whoever reads those
  while (!task.signals.has(Demand::kExit)) sleep_until();
  exit_thread(task, SIGKILL);
}

Result<> end_other_threads(Task& task) {
  Process& process = task.process();
  {
    auto threads = process.threads.lock();
    if (threads->exit_status || threads->exec_thread) return Error(ERESTARTNOINTR);
    if (threads->count == 1 && task.tid == process.pid()) return {};
    threads->exec_thread = &task;
  }
  order_others_to_exit(process);
  while (process.threads.lock()->count > 1) sleep_until();
  process.threads.lock()->exec_thread = nullptr;

  if (task.tid == process.pid()) return {};
  task.thread_id.release();
  abandon_pi_locks(task.tid);
  process.charge = std::move(task.thread_charge);
  task.tid = process.pid();
  task.local_tid = process.local_pid;
  take_over_as_first_thread(task);
  process.id.task.store(&task, release);
  return {};
}

SYSCALL(exit, int status) { exit_thread(task, (status & 0xff) << 8); }

SYSCALL(exit_group, int status) { exit_process(task, (status & 0xff) << 8); }
