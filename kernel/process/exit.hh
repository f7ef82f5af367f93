// The steps of ending that execve shares. exit_thread() and exit_process() are in process.hh.
#pragma once

#include "kernel/task/task.hh"

// Makes the caller its process's only thread, with the process's ID. Fails if it must itself end.
Result<> end_other_threads(Task& task);

// Tells whoever waits on words in the task's memory, or for it in vfork, that it has finished
// there.
void finish_with_space(Task& task);
