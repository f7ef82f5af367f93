// What entry.S and the code behind it offer to boot, to fork and to the debugging aids.
#pragma once

#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/hook.hh"

// Points the processor's tables and the system call table at entry.S.
void prepare_entries();

// Where a new task starts.
extern "C" void first_return();

// They can come at any instruction, and so take no lock.
inline HookList<void(TrapFrame&)> nmi_hooks;
