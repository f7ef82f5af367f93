// The events in a task's life that higher layers act on.
#pragma once

#include <linux/signal.h>

#include "kernel/lib/hook.hh"

class Task;

// The child is not yet published, and is dropped if one fails. `flags` are clone's. Spawn calls
// none.
inline HookList<Result<>(Task& parent, Task& child, u64 flags)> clone_hooks;
// It is being dropped, perhaps before any of those has seen it.
inline HookList<void(Task& child)> clone_failure_hooks;
inline HookList<Result<>(Task&, u64 flags)> unshare_hooks;
// The task has closed its files, and is still among its process's threads. These may sleep.
inline HookList<void(Task&)> thread_exit_hooks;
// The task was its process's last thread, and the parent has not yet been told. These may sleep.
inline HookList<void(Task& last)> process_exit_hooks;
// A signal whose default action is to dump core is killing the task. One of these may end the
// process itself, and then does not return.
inline HookList<void(Task&, const siginfo_t&)> core_dump_hooks;
// For a task that has an issuer: it has Demand::kRequests on its way to user mode, or it is leaving
// its program, by exit or by execve. These may sleep.
inline HookList<void(Task&)> request_hooks, issuer_end_hooks;
// How Task::raise() reaches kernel/signal.
inline HookList<void(Task&, int signal)> raise_hooks;
