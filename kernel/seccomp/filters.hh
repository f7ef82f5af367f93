// The filters that bind a task. The list never changes: a task that adds one gets a new list, and
// its children share that.
#pragma once

#include "kernel/seccomp/filter.hh"
#include "kernel/task/task.hh"

class Filters final : public Refcounted, public SlabAllocated<Filters> {
 public:
  Filters() : Refcounted(Mode::kScalable) { expect_long_life(); }
  // Null if it has none. Any core may ask.
  static Borrowed<Filters> of(const Task& task) {
    return static_cast<Filters*>(task.call_filters.borrow().get());
  }

  HeapArray<Ref<Filter>> newest_first;  // empty in strict mode
  // SECCOMP_FILTER_FLAG_TSYNC hands no_new_privs to other threads here, since it cannot change
  // their credentials.
  bool forbids_new_privileges = false;

  bool is_strict() const { return newest_first.size() == 0; }
};

inline int seccomp_mode_of(const Task& task) {
  Borrowed<Filters> filters = Filters::of(task);
  if (!filters) return SECCOMP_MODE_DISABLED;
  return filters->is_strict() ? SECCOMP_MODE_STRICT : SECCOMP_MODE_FILTER;
}

inline bool forgoes_new_privileges(const Task& task) {
  Borrowed<Filters> filters = Filters::of(task);
  return task.credentials().no_new_privileges || (filters && filters->forbids_new_privileges);
}

// PR_SET_SECCOMP.
Result<long> set_seccomp_mode(Task& task, u64 mode, u64 program);
