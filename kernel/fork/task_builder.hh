// A task that is being made, by clone or spawn or at boot. Nothing else can see it until it is
// published, and if that never happens it vanishes.
#pragma once

#include "kernel/task/task.hh"

class TaskBuilder : Pinned {
 public:
  ~TaskBuilder();

  // Each gives the task a stack, an ID, and the parent's identity. The caller
  // provides its memory, descriptors, directories and registers.
  Result<> create_thread(Task& parent);
  // It gives way, with ERESTARTNOINTR, to a signal that has come first.
  Result<> create_process(Task& parent, int exit_signal);
  Result<> create_init();
  // For a process that has since been given other credentials.
  Result<> enter_pid_namespace(const Task& parent);

  Task& task() const { return *task_; }
  Task* operator->() const { return task_; }

  // After either, the caller starts the task. The first fails if the process is ending.
  Result<> publish_thread(const Task& parent);
  // `relative` is the new process's parent, or with `as_sibling` another child of that parent.
  void publish_process(Task* relative, bool as_sibling = false);

 private:
  Result<> allocate();
  Result<> inherit_from(const Task& parent);
  void inherit_settings(const Task& parent);
  void catch_up_with(const Task& parent);
  Result<> add_process();

  Task* task_ = nullptr;
  PidEntry* id_ = nullptr;
  const ProcessGroup* inherited_group_ = nullptr;
  bool published_ = false;
};
