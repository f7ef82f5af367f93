// How niceness divides a core. The run queues are plain round robins, so a task with more than the
// usual weight keeps its turn for several ticks, and one with less gives turns away.
#pragma once

class Task;

// The running task has had a tick of the core. This is a safe point.
void end_turn(Task& task);
