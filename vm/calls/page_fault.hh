// Page faults on user addresses.
#pragma once

#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/result.hh"

// For a program's own fault. It may sleep, and raises a signal if the access cannot be made.
void handle_user_fault(const TrapFrame& frame, u64 address);
// For a fault in the kernel's copy. It never sleeps, and may fail with ERESTARTWAIT.
Result<> resolve_copy_fault(const TrapFrame& frame, u64 address);
