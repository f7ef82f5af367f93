#include "kernel/task/process.hh"

#include "kernel/task/task.hh"

static Process* init;

Process& init_process() { return *init; }
void set_init_process(Process& process) { init = &process; }

void ReportedTimes::scale(ResourceUsage& usage) {
  steady(usage);
  if (usage.system_time > 0) {
    Nanoseconds sampled = usage.user_time + usage.system_time;
    auto share = static_cast<Nanoseconds>(__int128{run_time_} * usage.system_time / sampled);
    system_time_ = std::clamp(share, system_time_, run_time_ - user_time_);
  }
  usage.system_time = system_time_;
  usage.user_time = user_time_ = run_time_ - system_time_;
}

Process::~Process() {
  set_group(nullptr);
  if (Task* thread = ended_first_thread.load(relaxed)) {
    static_cast<void>(thread->owner.leak());
    delete thread;
  }
}

void Process::set_group(Ref<ProcessGroup> group) {
  Ref<ProcessGroup>::adopt(group_.exchange(group.leak()));
}

Borrowed<Process> Process::parent() const {
  Task* thread = parent_thread.load(acquire);  // pairs with move_child()
  return thread ? &thread->process() : nullptr;
}

int Process::parent_pid() const {
  Borrowed<Process> process = parent();
  return process ? process->pid() : 0;
}

Borrowed<Task> Process::any_thread() {
  // Acquire: pairs with TaskBuilder::publish_process().
  if (Task* first = id.task.load(acquire)) return first;
  return static_cast<Task*>(threads.lock()->live.front());
}

ResourceUsage Process::Threads::sum() const {
  ResourceUsage sum = past;
  for (ThreadLink& thread : live) sum += static_cast<Task&>(thread).usage_now();
  return sum;
}

ResourceUsage Process::sampled_usage() {
  auto locked = threads.lock();
  ResourceUsage sum = locked->sum();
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

void Process::report_job_change(int status) {
  Process* told = nullptr;
  with_parent([&](Task& parent, Task::Children& children) {
    if (is_zombie()) return;
    children.set_report(*this, status);
    told = &parent.process();
  });
  if (!told) return;
  changed.wake_all();
  told->any_child_changed.wake_all();
}

bool ProcessGroup::is_orphaned() const {
  bool anchored = false;
  for_each_process([&](Process& member) {
    if (member.group().get() != this || member.is_zombie()) return;
    Borrowed<Process> parent = member.parent();
    if (!parent || parent.get() == &init_process()) return;
    Borrowed<ProcessGroup> above = parent->group();
    anchored |= above.get() != this && &above->session() == &session();
  });
  return !anchored;
}
