// Futexes, as the end of a thread needs them.
#pragma once

class Task;

// Marks the robust mutexes that the task holds as abandoned, and clears and wakes its
// clear_child_tid word. The task is the caller, and still has its address space.
void release_futexes(Task& task);
