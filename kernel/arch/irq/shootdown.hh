// Flushing other cores' TLBs.
#pragma once

#include "kernel/arch/cpu/core.hh"

// Returns when each of the cores has flushed. The caller may hold spin locks, and may be in the
// set.
void shoot_down(const CoreSet& cores);

// These interrupt nobody. The flush is done once a grace period has passed.
void flush_eventually(unsigned core);
void flush_everywhere_eventually();

// Each core calls this after it passes or joins an epoch.
void serve_eventual_flushes();
