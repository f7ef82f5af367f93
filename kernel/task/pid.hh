// Process and thread IDs.
//
// Core c hands out the numbers that leave remainder c, from a table of its own, so creating and
// reaping processes on different cores shares nothing. Lookups take no lock.
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/sync/epoch.hh"

class Namespace;
class Process;
class Task;

inline constexpr int kPidLimit = 1 << 22;

// A claim on a number. It lives in a process, a thread or a process group, which must be retired
// rather than deleted if it was ever in the table.
class PidEntry : Pinned {
 public:
  // Takes an unused number. EAGAIN if there is none.
  Result<> claim_new();
  // Shares a number that another entry holds, so that it is not reused.
  void claim(int number);
  void release();

  int number() const { return number_; }
  // Before the owner is published: the number is for a task in that PID namespace.
  void set_home(Namespace& home);

  // What lookups find: null until the owner is ready to be seen, and after it is gone.
  std::atomic<Task*> task = nullptr;
  std::atomic<Process*> process = nullptr;

 private:
  friend class PidTable;
  friend Borrowed<Namespace> home_of_id(int id);
  int number_ = 0;
  std::atomic<Namespace*> home_ = nullptr;  // counted; null for the first
  std::atomic<PidEntry*> next_ = nullptr;
};

Borrowed<Task> find_task(int tid);
// It finds zombies too.
Borrowed<Process> find_process(int pid);
// The PID namespace in which it was handed out. Null for the first, and for one that is not in use.
Borrowed<Namespace> home_of_id(int id);

// The IDs that have been handed out.
struct PidHistory {
  u64 count = 0;
  int newest = 0;
  u64 newest_at = 0;  // by the timestamp counter
};
// It reads a line of every core's.
PidHistory pid_history();

// Visits every process, in no particular order. `visit` must not sleep.
void for_each_process(void (*visit)(Process&, void*), void* context);
template <class Visit>
void for_each_process(Visit visit) {
  for_each_process([](Process& process, void* self) { (*static_cast<Visit*>(self))(process); },
                   &visit);
}

// The same with safe points, for a caller that can sleep. `visit` borrows the process, and may have
// safe points too. A process that exists throughout is visited exactly once.
void for_each_process_slowly(void (*visit)(Process&, void*), void* context);
template <class Visit>
void for_each_process_slowly(Visit visit) {
  for_each_process_slowly(
      [](Process& process, void* self) { (*static_cast<Visit*>(self))(process); }, &visit);
}
