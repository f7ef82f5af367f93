// Ending a thread or a process, and the steps of that which execve shares.
#pragma once

#include "kernel/task/task.hh"

// Ends the calling thread. `status` is as wait4 gives it.
[[noreturn]] void exit_thread(Task& task, int status);
// Ends all its threads, unless the process is already ending with another status.
[[noreturn]] void exit_process(Task& task, int status);

// Makes the caller its process's only thread, with the process's ID. Fails if it must itself end.
Result<> end_other_threads(Task& task);

// Tells whoever waits on words in the task's memory, or for it in vfork, that it has finished
// there.
void finish_with_space(Task& task);
