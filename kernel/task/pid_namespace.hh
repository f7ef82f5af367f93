// PID namespaces. Each sees its own tasks, and those of the namespaces within it.
//
// A task has the same ID in every namespace that sees it, except that an init is 1 in its own. So
// a namespace has no table of numbers for forks to share: it only hides IDs, and renames one.
//
// The kernel keeps IDs as the first namespace knows them, and translates at the system call.
#pragma once

#include "kernel/task/task.hh"

class PidNamespace final : public Namespace, public SlabAllocated<PidNamespace> {
 public:
  // Within `outer`, which is null for the first. ENOSPC if that is too deep.
  static Result<Ref<Namespace>> create(PidNamespace* outer);
  // Where a task with these credentials puts its children.
  static PidNamespace* for_children(const Credentials& who) {
    return static_cast<PidNamespace*>(who.namespaces[kPid].get());
  }
  // Whether the first is the second, or lies within it.
  static bool is_within(const PidNamespace* inner, const PidNamespace* outer);

  // Zero for an ID that it does not see.
  int to_local(int id) const;
  // An ID that it does not see becomes one that nothing has. It leaves alone those below 1.
  int from_local(int id) const;

  PidNamespace* outer() const { return outer_.get(); }
  bool has_had_init() const { return init_id_.load(relaxed) != 0; }
  // Null once it has been reaped.
  Borrowed<Process> init() const;

  // These two are for a new process, before it is published and as it is. The first is its init.
  // ENOMEM if it is closed, as on Linux.
  Result<> admit(Task& child, const Process& parent);
  void publish(const Process& child);

  // Its init has ended. A fork that publishes a child later sees this, and kills that.
  std::atomic<bool> is_closed = false;
  // Whether setns has brought in a process, which need not descend from its init.
  std::atomic<bool> has_visitors = false;
  // The wait status with which its init ends, if it was asked to reboot.
  std::atomic<int> reboot_status = 0;

 private:
  explicit PidNamespace(PidNamespace* outer);

  const Ref<PidNamespace> outer_;
  const unsigned depth_;
  std::atomic<int> init_id_ = 0;
};

// An ID as a process sees it, and the reverse.
inline int id_seen_by(const Process& viewer, int id) {
  if (!viewer.pid_namespace) [[likely]]
    return id;
  return viewer.pid_namespace->to_local(id);
}
inline int id_meant_by(const Process& viewer, int id) {
  if (!viewer.pid_namespace) [[likely]]
    return id;
  return viewer.pid_namespace->from_local(id);
}
// The same for the calling task.
inline int id_for_caller(int id) { return id_seen_by(current_task().process(), id); }
inline int id_from_caller(int id) { return id_meant_by(current_task().process(), id); }

inline bool sees(const Process& viewer, const Process& other) {
  return PidNamespace::is_within(other.pid_namespace, viewer.pid_namespace);
}
