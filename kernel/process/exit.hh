// Ending a thread or a process, and the steps of that which execve shares.
#pragma once

#include "kernel/task/task.hh"

// Ends the calling thread. `status` is as wait4 gives it.
[[noreturn]] void exit_thread(Task& task, int status);
// Ends all its threads, unless the process is already ending with another status.
[[noreturn]] void exit_process(Task& task, int status);

// exit_process() in two steps, for a core dump. The first returns the number of threads, of which
// there will be no more, or nothing if the process is already ending. The second may amend the
// status.
std::optional<unsigned> claim_exit(Task& task, int status);
[[noreturn]] void finish_claimed_exit(Task& task, int status);
// What the other threads do in between. All of the task's registers are then in its context.
[[noreturn]] void pause_until_exit(Task& task);

// Tells the parent of a zombie that a tracer has held back.
void announce_end(Process& zombie, int status);

// Makes the caller its process's only thread, with the process's ID. Fails if it must itself end.
Result<> end_other_threads(Task& task);

// Tells whoever waits on words in the task's memory, or for it in vfork, that it has finished
// there.
void finish_with_space(Task& task);
