// The children of one thread.
//
// A child's `family_lock` guards its report, so ending or reaping one needs no lock of its
// parent's. A reaped child is still linked to its siblings. If their lines are another core's, it
// is unlinked later with a few others, and until then every search passes it by.
//
// Lock order: Process::threads, Task::children, Process::family_lock, a queue of reports.
#pragma once

#include "kernel/task/process.hh"

class Children {
 public:
  // The child has no parent yet.
  void add(Task& parent, Process& child);
  // The caller holds the child's family lock. Both lists' threads are given.
  void hand_over(Task& parent, Process& child, Children& to, Task& new_parent);
  // The child has been reaped.
  void detach(Task& parent, Process& child);

  List<ChildLink, &ChildLink::sibling> list;  // with the oldest first
  // The usage of the children that this thread has reaped, whoever made them.
  ResourceUsage reaped;

 private:
  void append(Task& parent, Process& child);
  void remove(Task& parent, Process& child);

  u64 births_ = 0;
};

// Under the zombie's family lock. Afterwards, and with no lock, the caller must unlink it.
void reap(Process& zombie);
void unlink_reaped(Process& child);
