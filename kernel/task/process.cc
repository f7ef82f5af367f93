#include "kernel/task/process.hh"

#include "kernel/task/membership.hh"
#include "kernel/task/task.hh"

static Process* init;

Process& init_process() { return *init; }
void set_init_process(Process& process) { init = &process; }

Process::~Process() {
  set_group(nullptr);
  if (Task* thread = ended_first_thread.load(relaxed)) {
    static_cast<void>(thread->owner.leak());
    delete thread;
  }
}

void Process::set_group(Ref<ProcessGroup> group) {
  auto old = Ref<ProcessGroup>::adopt(group_.load(relaxed));
  group_.store(group.leak(), release);
}

Borrowed<Process> Process::parent() const {
  Task* thread = parent_thread.load(acquire);  // pairs with Children::append()
  return thread ? &thread->process() : nullptr;
}

int Process::parent_pid() const {
  Borrowed<Process> process = parent();
  return process ? process->pid() : 0;
}

Borrowed<Task> Process::any_thread() {
  // Acquire: pairs with TaskBuilder::publish_process().
  if (Task* first = id.task.load(acquire)) return first;
  return static_cast<Task*>(threads.lock()->live.anchor());
}

ResourceUsage Process::sampled_usage() {
  auto locked = threads.lock();
  ResourceUsage sum = locked->times();
  locked->reported.steady(sum);
  return sum;
}

ResourceUsage Process::own_usage() {
  auto locked = threads.lock();
  ResourceUsage sum = locked->sum();
  locked->reported.scale(sum);
  return sum;
}

ResourceUsage Process::children_usage() {
  auto locked = threads.lock();
  ResourceUsage sum = locked->past_children;
  for (ThreadLink& thread : locked->live) sum += static_cast<Task&>(thread).children.lock()->reaped;
  return sum;
}

// A report that replaces another stays in the same queue, where no search can miss it.
void Process::set_report(int status) {
  report.store(status, relaxed);
  if (status == kNoReport) {
    std::exchange(report_queue, nullptr)->remove(*this);
  } else if (!report_queue) {
    (report_queue = &parent()->reports.queue_here())->add(*this);
  }
}

void Process::report_job_change(int status) {
  Borrowed<Process> told;
  {
    Holding holding(family_lock);
    told = parent();
    if (!told || is_zombie()) return;
    set_report(status);
  }
  changed.wake_all();
  told->any_child_changed.wake_all();
}

bool ProcessGroup::is_orphaned() const {
  return !any_member(id(), [&](Process& member) {
    Borrowed<Process> parent = member.parent();
    if (member.is_zombie() || !parent || parent.get() == &init_process()) return false;
    Borrowed<ProcessGroup> above = parent->group();
    return above.get() != this && &above->session() == &session();
  });
}
