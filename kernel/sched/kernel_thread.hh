// A thread that runs only the kernel's code. It is no process, has no ID, and takes no signals.
#pragma once

#include "kernel/sched/thread.hh"

// A derived class provides `new`, as SlabAllocated does.
class KernelThread : public Thread {
 public:
  // Gives it a stack, and leaves it asleep: it starts at its first wake(). It runs on `only_core`,
  // or else on any. After a failure, the caller deletes it.
  Result<> prepare(std::string_view title, std::optional<unsigned> only_core = {});

 protected:
  KernelThread() : Thread(Kind::kKernel) {}
  // The thread ends, and is retired, when this returns.
  virtual void run() = 0;

 private:
  [[noreturn]] static void begin();
  void finish_exit() final;

  u8* stack_top_ = nullptr;
};
