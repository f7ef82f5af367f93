// Trying again. A call that would block is run again when it has waited, as often as it takes. One
// that fails for want of memory gets a second try, since the memory may only be waiting for a grace
// period or a worker, or lying in other cores' caches.
#pragma once

#include "kernel/task/task.hh"

// Whether the task has blocked or deferred a write. It takes one branch to tell.
inline bool has_unfinished_call(const Task& task) {
  auto word = [](const auto& held) { return reinterpret_cast<uintptr_t>(held.get()); };
  return (word(task.blocker) | word(task.call_notes) | !task.deferred_writes.empty()) != 0;
}

// For a return to user mode after the task has blocked or deferred a write, or after an allocation
// was refused. It runs the call again if need be, and leaves the task with nothing to wait for.
[[gnu::cold]] void finish_syscall(Task& task, bool was_refused);

// Waits or reclaims, if that could cure the error. Returns zero to try again, or else the error to
// give. It clears `may_reclaim` when it reclaims.
[[gnu::cold]] int prepare_retry(int error, bool& may_reclaim);

// For a step of a call that cannot be repeated whole. A step that fails must have done nothing.
// There is a safe point between its runs.
auto with_retry(auto step) -> decltype(step()) {
  for (bool may_reclaim = true;;) {
    auto result = step();
    if (result) [[likely]]
      return result;
    if (int error = prepare_retry(result.error(), may_reclaim)) return Error(error);
  }
}

// The same for a step that writes the program's memory, when what follows needs the bytes there.
Result<> write_through(Task& task, auto step) {
  Result<> written = with_retry(step);
  Result<> flushed = task.deferred_writes.flush();
  return written ? flushed : written;
}
