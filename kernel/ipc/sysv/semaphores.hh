// System V semaphores, as the end of a process needs them.
#pragma once

class Process;

// Reverses what the process did with SEM_UNDO. Cheap if it did nothing.
void undo_semaphore_operations(Process& process);
