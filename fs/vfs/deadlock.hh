// Finding deadlocks among those who sleep for record locks.
//
// A cycle can close only when somebody goes to sleep, so that one follows every lock in its way.
// Meanwhile no sleeper can leave, or give up a lock. Like Linux, this counts an owner as asleep if
// one of its threads is, and abandons a search that grows long.
#pragma once

#include "fs/vfs/locks.hh"

class LockSleepers {
 public:
  using Waiter = LockSet::Waiter;

  // Counts it as a sleeper, unless that would be EDEADLK. It may be one already.
  static Result<> join(Waiter& waiter);
  static void leave(Waiter& waiter);

 private:
  using Sleepers = RcuTree<Waiter, &Waiter::among_sleepers, &Waiter::sleeper_key>;
  static bool closes_cycle(const Sleepers& sleepers, const Waiter& newcomer);

  static Guarded<Sleepers> sleepers_;
};
