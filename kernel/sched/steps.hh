// Long jobs for code that cannot stop at a safe point, such as a destructor or a file's last close.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sched/scheduler.hh"
#include "kernel/sched/work.hh"

template <class Step>
class SteppedWork final : public Work {
 public:
  // It takes the step over.
  explicit SteppedWork(Step& step) : step_(std::move(step)) {}
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* work) { free_object(work); }

 private:
  void run() override {
    while (step_()) yield_point();
    delete this;
  }

  Step step_;
};

// step() does a short part of a job, and returns false once that is done. The first step runs now,
// and is usually the only one. The rest are deferred work, unless there is no memory for that.
template <class Step>
void run_in_steps(Step step) {
  while (step()) {
    if (auto* work = new SteppedWork<Step>(step)) return work->queue();
  }
}

// Deletes a chain of objects, in which next(T*) gives the one after.
template <class T>
void delete_in_steps(T* first, auto next) {
  constexpr unsigned kDeletionsInOneStep = 512;
  run_in_steps([first, next]() mutable {
    for (unsigned count = 0; first && count < kDeletionsInOneStep; count++)
      delete std::exchange(first, next(first));
    return first != nullptr;
  });
}

// The list is not to be used again.
template <class T, ListLink<T> T::* kLink>
void delete_in_steps(List<T, kLink>& list) {
  delete_in_steps(list.front(), [](T* item) { return List<T, kLink>::after(item); });
}
