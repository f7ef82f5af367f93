#include "kernel/proc/newborn.hh"

#include "kernel/mem/stack.hh"
#include "kernel/proc/limits.hh"
#include "kernel/proc/targets.hh"
#include "kernel/signal/signal.hh"

namespace {

Process* init;

// No count is kept, which every fork would write. So this is slow, but only where there is a limit
// low enough for memory not to run out first.
bool exceeds_task_limit(const Task& parent) {
  u64 limit = parent.process().limit(RLIMIT_NPROC), count = 0;
  if (limit >= init->limit(RLIMIT_NPROC)) return false;
  for_each_process([&](Process& process) {
    if (user_ids_of(process).real != parent.credentials().user.real) return;
    count += std::max(process.threads.lock()->count, 1U);
  });
  return count >= limit;
}

}  // namespace

Process& init_process() { return *init; }

Newborn::~Newborn() {
  if (!task_ || published_) return;
  if (id_) id_->release();
  if (u8* stack = task_->context.stack_top()) free_stack(stack);
  task_->fd_table = nullptr;
  task_->address_space = nullptr;
  task_->retire();
}

Result<> Newborn::allocate() {
  task_ = TRY(or_no_memory(new Task));
  task_->context.start_on(TRY(or_no_memory(allocate_stack())));
  return {};
}

Result<> Newborn::inherit_from(const Task& parent) {
  const Credentials& identity = parent.credentials();
  if (!identity.privileged() && exceeds_task_limit(parent)) return Error(EAGAIN);
  TRY(allocate());
  task_->identity = parent.identity;
  task_->name = parent.name;
  task_->nice = parent.nice;
  task_->policy = parent.policy;
  task_->io_priority = parent.io_priority;
  task_->affinity = parent.affinity;
  task_->movable = parent.movable;
  return {};
}

Result<> Newborn::add_process() {
  task_->owner = TRY(make_ref<Process>());
  Process& process = task_->process();
  process.name = task_->name;
  process.start_time = monotonic_now();
  auto threads = process.threads.lock();
  threads->live.push_back(task_);
  threads->count = 1;
  return {};
}

Result<> Newborn::become_thread_beside(const Task& parent) {
  TRY(inherit_from(parent));
  task_->owner = parent.owner;
  TRY(task_->thread_id.claim_new());
  id_ = &task_->thread_id;
  task_->tid = id_->number();
  return {};
}

Result<> Newborn::become_child_of(const Task& parent, int exit_signal) {
  TRY(inherit_from(parent));
  TRY(add_process());
  Process& process = task_->process();
  process.limits = parent.process().limits;
  process.exit_signal = exit_signal;
  process.set_group(Ref(*parent.process().group()));
  inherit_signals(process, parent.process());
  TRY(process.id.claim_new());
  id_ = &process.id;
  task_->tid = id_->number();
  return {};
}

Result<> Newborn::become_init() {
  TRY(allocate());
  task_->identity = TRY(make_ref<Credentials>());
  task_->affinity = CoreSet::all();
  task_->movable = core_count() > 1;
  TRY(add_process());
  init = &task_->process();
  set_default_limits(*init);
  id_ = &init->id;
  id_->claim(task_->tid = 1);
  // As on Linux, its session and group have the ID zero, so that it may start a session itself.
  init->set_group(TRY(make_ref<ProcessGroup>(0, TRY(make_ref<Session>(0)))));
  return {};
}

Result<> Newborn::publish_thread() {
  auto threads = task_->process().threads.lock();
  if (threads->exit_status || threads->sole_survivor) return Error(ERESTARTNOINTR);
  threads->live.push_back(task_);
  threads->count++;
  id_->task.store(task_, release);
  published_ = true;
  return {};
}

void Newborn::publish_process(Task* relative, bool as_sibling) {
  Process& process = task_->process();
  auto adopt = [&](Task& parent, Task::Children& children) {
    process.ref();  // until it is reaped
    process.parent_thread.store(&parent, relaxed);
    children.add(process);
  };
  if (as_sibling) {
    relative->process().with_parent(adopt);
  } else if (relative) {
    adopt(*relative, *relative->children.lock());
  }
  id_->task.store(task_, release);
  id_->process.store(&process, release);
  published_ = true;
}
