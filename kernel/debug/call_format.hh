#pragma once

#include "kernel/arch/cpu/trap.hh"
#include "kernel/lib/format.hh"

// Writes the system call that the running task is making, with the names and types that SYSCALL
// gave its parameters: openat(directory=-100, path="/etc/passwd", flags=0x80000, mode=0).
void print_call(TextSink& text, const TrapFrame& frame);
