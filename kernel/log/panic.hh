// Stopping after a broken invariant. panic() itself is declared in kernel/lib/base.hh.
#pragma once

// Returns false if another core has already done so.
bool halt_other_cores();
// For the non-maskable interrupt, by which that works.
void halt_if_asked();
