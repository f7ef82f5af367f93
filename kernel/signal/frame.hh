// The frame that a signal handler finds on its stack, in Linux's layout.
#pragma once

#include "kernel/task/task.hh"

// Saves the program's state and `mask` on its stack, and points its registers at the handler.
// EFAULT, with the registers unchanged, if the frame does not fit. It may sleep for the stack's
// pages.
Result<> enter_handler(Task& task, const sigaction& action, const siginfo_t& info, SignalSet mask);

// Undoes that, from the frame as the handler has left it. EFAULT if the frame is damaged.
Result<> leave_handler(Task& task);
