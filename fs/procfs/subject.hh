// What a file of /proc or /sys is about.
#pragma once

#include "kernel/task/task.hh"

namespace proc {

struct Subject;

// How an inode remembers its subject without keeping it alive.
class SubjectId {
 public:
  constexpr SubjectId() = default;
  explicit SubjectId(const Process& process, int tid = 0)
      : pid_(process.pid()), tid_(tid), start_time_(process.start_time) {}
  SubjectId numbered(unsigned index) const {
    SubjectId id = *this;
    id.index_ = index;
    return id;
  }
  // ESRCH if it has gone.
  Result<Subject> find() const;

 private:
  int pid_ = 0, tid_ = 0;
  unsigned index_ = 0;
  Nanoseconds start_time_ = 0;
};

// The pointers are borrowed, and null outside /proc/PID. After a safe point, use `id` to find them
// again.
struct Subject {
  SubjectId id;
  unsigned index = 0;  // of a descriptor, or in /sys of a core or a NUMA node
  Process* process = nullptr;
  Task* task = nullptr;    // any of its threads, unless is_thread; null for a zombie
  bool is_thread = false;  // under /proc/PID/task/TID

  // These are for a process or a thread.
  int number() const { return is_thread ? task->tid : process->pid(); }
  bool is_later_thread() const { return number() != process->pid(); }
  const char* name() const { return is_thread ? task->name.data() : process->name.data(); }
  // Linux's letter for the state, and then its name.
  const char* state() const;
  unsigned threads() const { return std::max(process->threads.lock()->count, 1U); }
  // The task, or else a zombie's first thread, which keeps its identity and scheduling. It is null
  // for a moment during execve.
  const Task* remains() const { return task ?: process->ended_first_thread.load(acquire); }
  const Credentials* credentials() const;
  AddressSpace* space() const;

  // EACCES unless the calling task may look into the process.
  Result<> check_access() const;
  // Likewise, for what only its owner may see.
  Result<AddressSpace*> private_space() const;
};

}  // namespace proc
