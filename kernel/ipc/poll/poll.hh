// What poll, select and epoll share.
#pragma once

#include "kernel/task/task.hh"

// Reported whether or not they were asked for.
inline constexpr u32 kAlwaysReported = POLLERR | POLLHUP;

// Runs the rest of the call under the signal mask that the program passed, if it passed one.
Result<> use_mask(Task& task, UserIn<SignalSet> mask, size_t size);
inline Result<> use_mask_if_given(Task& task, UserIn<SignalSet> mask, size_t size) {
  return mask ? use_mask(task, mask, size) : Result<>();
}
