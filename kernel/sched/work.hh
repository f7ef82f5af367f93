// Deferred work: what is too long for its caller, or must sleep where its caller cannot.
//
// Each core has a worker thread, which runs that core's work one item at a time, in order. Queueing
// writes only the item and this core's lines.
#pragma once

#include "kernel/lib/list.hh"

class Work {
 public:
  // Has this core's worker call run(), unless the item is already waiting for that. It cannot fail
  // or sleep, so it may be called under spin locks, and from expire(), reclaim() and interrupts.
  void queue();

 protected:
  ~Work() = default;
  // It may sleep, though the core's other work then waits. It may queue, delete or retire its
  // object. It runs in a kernel thread, so there is no current_task() or current_caller().
  virtual void run() = 0;

 private:
  friend class Worker;
  ListLink<Work> work_link_;
  std::atomic<bool> is_queued_ = false;
};

// Sleeps until all that has been queued, on any core, has run. A worker may be waiting for the
// caller, if that is a worker or holds a Mutex. Such a caller passes over workers that are asleep.
void flush_work();
// The same for this core alone.
void flush_own_work();
// How many items have run. It reads a line of every core's.
u64 count_finished_work();

// At boot, once every core has its number.
void create_workers();
