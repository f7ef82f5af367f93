// Stopping after a broken invariant. panic() itself is declared in kernel/lib/base.hh.
#pragma once

#include "kernel/lib/format.hh"

// Returns false if another core has already done so.
bool halt_other_cores();
// For the non-maskable interrupt, by which that works. It may come at any instruction, so this uses
// no per-core variable.
void halt_if_asked();

// Prints a line for each of the caller's callers.
void print_backtrace(TextSink& sink);
