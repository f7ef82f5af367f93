// Stopping after a broken invariant. panic() itself is declared in kernel/lib/base.hh.
#pragma once

#include "kernel/lib/format.hh"

// For the non-maskable interrupt, by which a panic stops the other cores. It may come at any
// instruction, so it uses no per-core variable.
void halt_if_panicking();

// Prints a line for each of the caller's callers.
void print_backtrace(TextSink& sink);
