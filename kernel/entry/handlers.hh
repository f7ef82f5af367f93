// The parts of a trap's handling, and of the return from it.
#pragma once

#include "kernel/task/task.hh"

void handle_user_exception(TrapFrame& frame);
// For any page fault in the kernel. It panics unless a copy to or from a program's memory took it.
void handle_kernel_fault(TrapFrame& frame, u64 address);
// Prepares for that at boot, before the kernel's constants become read-only.
void sort_inline_copies();
// On the way to user mode: runs handlers, stops or kills, and resolves the ERESTART errors.
void deliver_signals(Task& task);
