// The requests that begin a trace.
#pragma once

#include "kernel/task/task.hh"

// PTRACE_TRACEME.
Result<> ask_to_be_traced(Task& task);
// PTRACE_ATTACH, or with options PTRACE_SEIZE.
Result<> attach(Task& caller, Task& target, std::optional<u32> options);
// EINVAL or EPERM if the caller may not set them.
Result<> check_options(const Task& caller, u64 options);
