// Who is in which process group, held still for whoever must reach every member.
//
// It is a big-reader lock. A fork, or a move to another group, writes only its core's flag. A
// signal to a group, a session or everyone waits for every core's flag, and makes them wait in
// turn. Neither side may sleep.
#pragma once

#include "kernel/lib/base.hh"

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
