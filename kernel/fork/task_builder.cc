#include "kernel/fork/task_builder.hh"

#include <linux/sched.h>

#include "kernel/entry/entry.hh"
#include "kernel/mem/stack.hh"
#include "kernel/process/limits.hh"
#include "kernel/process/priority.hh"
#include "kernel/sched/real_time.hh"
#include "kernel/signal/signal.hh"
#include "kernel/task/hooks.hh"
#include "kernel/task/membership.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

// A rank that the parent has only from a PI futex is not passed on.
void inherit_real_time(Task& child, const Task& parent) {
  child.own_rank = parent.resets_on_fork ? 0 : parent.own_rank;
  give_rank(child, child.own_rank);
  if (!child.own_rank) child.set_priority(SCHED_NORMAL, 0);
  child.default_timer_slack = parent.default_timer_slack;
  set_timer_slack(child, 0);
}

}  // namespace

TaskBuilder::~TaskBuilder() {
  if (!task_ || published_) return;
  if (id_) id_->release();
  if (u8* stack = task_->context.stack_top()) free_stack(stack);
  task_->thread_charge = {};
  clone_failure_hooks.call(*task_);
  if (task_->owner) {
    ThreadSet& threads = task_->process().threads;
    threads.release(task_->fd_table.exchange(nullptr));
    threads.release(task_->fs_context.exchange(nullptr));
    threads.release(task_->address_space.exchange(nullptr));
  }
  task_->retire();
}

Result<> TaskBuilder::allocate() {
  task_ = TRY(or_no_memory(new Task));
  task_->context.start_on(TRY(or_no_memory(allocate_stack())), first_return);
  return {};
}

Result<> TaskBuilder::inherit_from(const Task& parent) {
  TaskCharge charge = parent.credentials().charge_for_task();
  if (charge.exceeds(parent.process().limit(RLIMIT_NPROC)) &&
      !parent.credentials().can(CAP_SYS_RESOURCE))
    return Error(EAGAIN);
  TRY(allocate());
  task_->thread_charge = std::move(charge);
  task_->identity = parent.identity.copy();
  task_->name = parent.name;
  task_->affinity = parent.affinity;
  task_->movable = parent.movable;
  task_->memory_policy = parent.memory_policy;
  task_->timer_slack = task_->default_timer_slack = parent.timer_slack;
  return {};
}

// This comes last, so that a change to a whole group or user misses no task.
void TaskBuilder::inherit_settings(const Task& parent) {
  if (Borrowed<Refcounted> filters = parent.call_filters.borrow()) [[unlikely]] {
    task_->call_filters = Ref(*filters);
    task_->signals.demand(Demand::kFiltered);
  }
  task_->set_priority(parent.policy,
                      parent.resets_on_fork ? std::max(parent.nice, 0) : parent.nice);
  task_->io_priority = parent.io_priority;
  if (task_->policy == SCHED_FIFO || task_->policy == SCHED_RR) [[unlikely]]
    inherit_real_time(*task_, parent);
}

// Gives a new process what has happened to its parent while it was being made.
void TaskBuilder::catch_up_with(const Task& parent) {
  Process& process = task_->process();
  inherit_settings(parent);
  Borrowed<ProcessGroup> group = parent.process().group();
  if (group.get() != inherited_group_ && process.group().get() == inherited_group_)
    process.set_group(Ref(*group));
  finish_fork(process, parent);
  if (PidNamespace* home = process.pid_namespace) [[unlikely]] {
    home->publish(process);
    if (home->is_closed.load()) order_thread_to_exit(*task_);
  }
}

Result<> TaskBuilder::add_process() {
  task_->set_process(TRY(make_ref<Process>()));
  Process& process = task_->process();
  process.name = task_->name;
  process.start_time = monotonic_now();
  process.threads.add_first(*task_);
  return {};
}

Result<> TaskBuilder::create_thread(Task& parent) {
  Process& process = parent.process();
  PidNamespace* home = PidNamespace::for_children(parent.credentials());
  if (home && home != process.pid_namespace) return Error(EINVAL);
  TRY(process.threads.prepare_for(parent));
  TRY(inherit_from(parent));
  task_->set_process(process.threads.share(process));
  task_->start_time = monotonic_now();
  TRY(task_->thread_id.claim_new());
  id_ = &task_->thread_id;
  task_->tid = task_->local_tid = id_->number();
  if (home) id_->set_home(*home);
  return {};
}

Result<> TaskBuilder::create_process(Task& parent, int exit_signal) {
  TRY(begin_fork(parent));
  TRY(inherit_from(parent));
  TRY(add_process());
  Process& process = task_->process();
  process.limits = parent.process().limits;
  process.session_without_terminal = parent.process().session_without_terminal;
  process.oom_adjustment = parent.process().oom_adjustment;
  process.exit_signal = exit_signal;
  process.set_group(Ref(*parent.process().group()));
  inherited_group_ = process.group().get();
  inherit_signals(process, parent.process());
  TRY(process.signals.actions.unshare());
  TRY(process.id.claim_new());
  id_ = &process.id;
  task_->tid = task_->local_tid = process.local_pid = id_->number();
  return enter_pid_namespace(parent);
}

Result<> TaskBuilder::enter_pid_namespace(const Task& parent) {
  PidNamespace* home = PidNamespace::for_children(task_->credentials());
  return home ? home->admit(*task_, parent.process()) : Result<>();
}

Result<> TaskBuilder::create_init() {
  TRY(allocate());
  task_->identity = TRY(make_ref<Credentials>());
  task_->identity->account = TRY(UserAccount::of(0));
  task_->affinity = CoreSet::all();
  task_->movable = core_count() > 1;
  TRY(add_process());
  Process& init = task_->process();
  set_init_process(init);
  set_default_limits(init);
  id_ = &init.id;
  id_->claim(task_->tid = task_->local_tid = init.local_pid = 1);
  // As on Linux, its session and group have the ID zero, so that it may start a session itself.
  init.set_group(TRY(make_ref<ProcessGroup>(0, TRY(make_ref<Session>(0)))));
  return {};
}

Result<> TaskBuilder::publish_thread(const Task& parent) {
  MembershipChange change;
  published_ = task_->process().threads.add(*task_, [&] {
    inherit_settings(parent);
    id_->task.store(task_, release);
  });
  if (!published_) return Error(ERESTARTNOINTR);
  live_tasks.add(1);
  return {};
}

void TaskBuilder::publish_process(Task* relative, bool as_sibling) {
  Process& process = task_->process();
  process.charge = std::move(task_->thread_charge);
  MembershipChange change;
  if (relative) catch_up_with(*relative);
  auto adopt = [&](Task& parent, Children& children) { children.add(parent, process); };
  if (as_sibling) {
    relative->process().with_parent(adopt);
  } else if (relative) {
    adopt(*relative, *relative->children.lock());
  }
  add_member(process);
  live_tasks.add(1);
  id_->task.store(task_, release);
  id_->process.store(&process, release);
  published_ = true;
}
