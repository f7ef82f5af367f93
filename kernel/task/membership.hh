// Who is in which process group.
//
// Each core has a hash table of the processes that it made, by group. So a fork writes only its own
// core's table, and finding a group's members reads one bucket of every core's.
//
// A big-reader lock holds membership still for whoever must reach every member. A fork, or a move
// to another group, writes only its core's flag. A signal to a group or to everyone waits for every
// core's flag, and makes them wait in turn. Neither side may sleep.
#pragma once

#include "kernel/task/process.hh"

// While one exists, no process is created or changes its group. The holder of a Process::threads,
// Task::children or job lock must not make one.
class [[nodiscard]] MembershipFreeze : Pinned {
 public:
  MembershipFreeze();
  ~MembershipFreeze();
};

class [[nodiscard]] MembershipChange : Pinned {
 public:
  MembershipChange();
  ~MembershipChange();
};

// Inside a MembershipChange.
void add_member(Process& process);
void change_group(Process& process, Ref<ProcessGroup> group);
// The process has been reaped.
void remove_member(Process& process);

// Calls test(Process&) for the group's members, zombies included, until it returns true. It runs
// under a lock that comes just after MembershipFreeze, and must not look for members itself.
bool any_member(i64 group, bool (*test)(Process&, void*), void* context);
template <class Test>
bool any_member(i64 group, Test test) {
  return any_member(
      group, [](Process& process, void* self) { return (*static_cast<Test*>(self))(process); },
      &test);
}
void for_each_member(i64 group, auto visit) {
  any_member(group, [&](Process& member) { return visit(member), false; });
}
