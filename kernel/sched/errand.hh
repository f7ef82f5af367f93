// A blocker whose work is done by the thread that waits for it.
//
//   return after_errand([file = Ref<CachedFile>(*this), index] { return file->load(index); });
//
// The job runs once the call has unwound, so it is plain code that may sleep, and it needs no
// worker. It must own all that it uses. If nobody waits, it never runs.
#pragma once

#include "kernel/sched/completion.hh"

template <class Job>
class Errand final : public Completion {
 public:
  explicit Errand(Job job) : job_(std::move(job)) {}

 private:
  void attend() override {
    Result<> done = job_();
    if (done.error() == ENOMEM) {
      reclaim_memory();
      done = job_();
    }
    complete(done.error());
  }

  Job job_;
};

// Answers "would block". job() returns a Result<>, and gets a second try if memory is short.
template <class Job>
Error after_errand(Job job) {
  return would_block(TRY(make_ref<Errand<Job>>(std::move(job))));
}
