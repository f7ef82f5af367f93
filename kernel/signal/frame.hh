// The frame that a signal handler finds on its stack, in Linux's layout.
#pragma once

#include <asm/processor-flags.h>

#include "kernel/task/task.hh"

// The flags that a signal frame or a debugger may change.
inline constexpr u64 kFlagsOfProgram =
    X86_EFLAGS_CF | X86_EFLAGS_PF | X86_EFLAGS_AF | X86_EFLAGS_ZF | X86_EFLAGS_SF | X86_EFLAGS_TF |
    X86_EFLAGS_DF | X86_EFLAGS_OF | X86_EFLAGS_RF | X86_EFLAGS_AC;

// Saves the program's state and `mask` on its stack, and points its registers at the handler.
// EFAULT, with the registers unchanged, if the frame does not fit. It may sleep for the stack's
// pages.
Result<> enter_handler(Task& task, const sigaction& action, const siginfo_t& info, SignalSet mask);

// Undoes that, from the frame as the handler has left it. EFAULT if the frame is damaged.
Result<> leave_handler(Task& task);
