// The thread on whose behalf the kernel acts, as the layers below kernel/task see it.
#pragma once

#include "kernel/cred/credentials.hh"
#include "kernel/sched/thread.hh"
#include "kernel/sync/rcu_ref.hh"

using ResourceLimits = std::array<rlimit64, RLIM_NLIMITS>;

class Caller : public Thread {
 public:
  const Credentials& credentials() const { return *identity; }
  // The soft limit.
  u64 limit(int resource) const { return (*limits_)[resource].rlim_cur; }
  // Sends the thread a signal from the kernel, such as SIGXFSZ.
  virtual void raise(int signal) = 0;

  RcuRef<Credentials> identity;

 protected:
  Caller() : Thread(Kind::kUser) {}

  const ResourceLimits* limits_ = nullptr;  // its process's
};

// For a system call or a page fault.
inline Caller& current_caller() {
  ASSERT(current_thread().is_user());
  return static_cast<Caller&>(current_thread());
}

// Whether the running thread may use what is kept for root: it has CAP_SYS_RESOURCE, or is the
// kernel's own.
bool serving_root();
