#include "kernel/proc/process.hh"

#include "kernel/proc/task.hh"
#include "kernel/time/units.hh"

Usage& Usage::operator+=(const Usage& other) {
  user_time += other.user_time;
  system_time += other.system_time;
  run_time += other.run_time;
  page_faults += other.page_faults;
  sleeps += other.sleeps;
  preemptions += other.preemptions;
  peak_pages = std::max(peak_pages, other.peak_pages);
  return *this;
}

rusage Usage::as_rusage() const {
  timeval user = to_timeval(user_time), system = to_timeval(system_time);
  return {.ru_utime = {user.tv_sec, user.tv_usec},
          .ru_stime = {system.tv_sec, system.tv_usec},
          .ru_maxrss = static_cast<long>(peak_pages * kPageSize / 1024),
          .ru_minflt = static_cast<long>(page_faults),
          .ru_nvcsw = static_cast<long>(sleeps),
          .ru_nivcsw = static_cast<long>(preemptions)};
}

Process::~Process() { set_group(nullptr); }

void Process::set_group(Ref<ProcessGroup> group) {
  Ref<ProcessGroup>::adopt(group_.exchange(group.leak()));
}

Borrowed<Process> Process::parent() const {
  Task* thread = parent_thread.load(acquire);
  return thread ? &thread->process() : nullptr;
}

int Process::parent_pid() const {
  Borrowed<Process> process = parent();
  return process ? process->pid() : 0;
}

Borrowed<Task> Process::any_thread() {
  if (Task* first = id.task.load(acquire)) return first;
  return static_cast<Task*>(threads.lock()->live.front());
}

Usage Process::own_usage() {
  auto locked = threads.lock();
  Usage sum = locked->past;
  for (ThreadLink& link : locked->live) {
    Task& thread = static_cast<Task&>(link);
    sum += thread.usage;
    sum.run_time += thread.cpu_time();
  }
  return sum;
}

Usage Process::children_usage() {
  auto locked = threads.lock();
  Usage sum = locked->past_children;
  for (ThreadLink& thread : locked->live) sum += static_cast<Task&>(thread).children.lock()->reaped;
  return sum;
}

void Process::report_job_change(int status) {
  group()->has_stopped.store(true, relaxed);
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
