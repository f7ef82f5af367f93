// The tables and registers that tell a core how to enter the kernel.
#pragma once

#include "kernel/arch/cpu/core.hh"

// Once, before the kernel's code becomes read-only.
void prepare_traps(std::span<const u64, 256> trap_entries, void (*syscall)());
// Makes the caller core number `core`, whose entry in core_offsets is ready.
void enable_traps_on_this_core(unsigned core);

// Where this core builds the frame of a trap from user mode.
void set_kernel_stack(void* frame_end);
