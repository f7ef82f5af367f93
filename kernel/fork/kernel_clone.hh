// Threads that the kernel adds to a program's process.
#pragma once

#include "kernel/task/task.hh"

// It shares all that a pthread would, blocks every signal, and has no registers to return to. It is
// published, so the caller must start it.
Result<Task*> clone_for_kernel(Task& parent);
