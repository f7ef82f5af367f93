// What a file of /proc or /sys is about.
#pragma once

#include "kernel/task/pid_namespace.hh"

namespace proc {

struct Subject;

// How an inode remembers its subject without keeping it alive.
class SubjectId {
 public:
  constexpr SubjectId() = default;
  // For the top of a /proc that shows this PID namespace. The superblock keeps that.
  explicit SubjectId(const PidNamespace* view) : view_(view) {}
  SubjectId about(const Process& process, int tid = 0) const {
    SubjectId id(view_);
    id.pid_ = process.pid(), id.tid_ = tid, id.start_time_ = process.start_time;
    return id;
  }
  SubjectId numbered(unsigned index) const {
    SubjectId id = *this;
    id.index_ = index;
    return id;
  }
  // ESRCH if it has gone.
  Result<Subject> find() const;
  const PidNamespace* view() const { return view_; }

 private:
  const PidNamespace* view_ = nullptr;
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

  // An ID as this /proc shows it, which is zero if it does not, and the reverse.
  int shown(int any) const { return id.view() ? id.view()->to_local(any) : any; }
  int meant(int any) const { return id.view() ? id.view()->from_local(any) : any; }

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
