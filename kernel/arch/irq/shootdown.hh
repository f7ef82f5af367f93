// Flushing other cores' TLBs.
#pragma once

#include "kernel/arch/cpu/flush_request.hh"

// Returns when each of the cores has flushed. The caller may hold spin locks, and may be in the
// set.
void shoot_down(const CoreSet& cores, const FlushRequest& request);

// These interrupt nobody. The flush is done once a grace period has passed. The first is for
// programs' pages, and the second for the kernel's too.
void flush_eventually(unsigned core);
void flush_everywhere_eventually();

// Each core calls this after it passes or joins an epoch.
void serve_eventual_flushes();
