// What a task's filters make of the system call that it is starting.
#pragma once

#include "kernel/task/task.hh"

// Whether the task has filters, and there is nothing to do but run the call. It reads only the
// call's number, arguments and address from the frame.
bool is_plainly_allowed(const Task& task, const TrapFrame& frame);

// For a task that has filters, when the frame is whole. Returns false if the call is not to run,
// and its result is then in the frame. It may sleep, or end the task.
bool obey_filters(Task& task);
