// Putting a task in other namespaces. Its credentials name them, so a task that never does so
// spends nothing on handing them down.
#pragma once

#include <linux/sched.h>

#include "kernel/task/task.hh"

inline constexpr u64 kNamespaceFlags = CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID;

// The task's credentials, with a new namespace for each of those among `flags`. For a new mount
// namespace it moves `context` there, which nothing else may use yet. It may sleep.
Result<Ref<Credentials>> with_new_namespaces(const Task& task, u64 flags, FsContext& context);

// The one that the task is in. Null for the first.
Namespace* namespace_of(const Task& task, Namespace::Kind kind);
