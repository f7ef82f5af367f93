// Restartable sequences. A thread names a stretch of its code, and if it loses its core or takes a
// signal there, it resumes at that code's abort handler. It also finds its core's number in memory.
#pragma once

#include "kernel/lib/result.hh"

class Task;
struct TrapFrame;

class RestartableSequences {
 public:
  // On the way to user mode, after anything that may have disturbed the task.
  void resume(Task& task) {
    if (area_) restart_or_kill(task);
  }

  Result<> enroll(u64 area, u32 size, u32 signature);
  Result<> withdraw(u64 area, u32 size, u32 signature);
  struct Enrolment {
    u64 area;
    u32 size, signature;
  };
  Enrolment enrolment() const { return area_ ? Enrolment{area_, size_, signature_} : Enrolment(); }

 private:
  void restart_or_kill(Task& task);
  Result<> abort_sequence(TrapFrame& frame) const;
  Result<> show_core(u32 core);
  Result<> check_same(u64 area, u32 size, u32 signature) const;

  u64 area_ = 0;  // the program's struct rseq
  u32 size_ = 0, signature_ = 0, shown_core_ = 0;
};
