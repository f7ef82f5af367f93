// Requests that a core flush its TLB. The kernel takes no interrupts, so a core serves them in
// every spin loop, as well as in the shootdown interrupt.
#pragma once

#include "kernel/arch/cpu/core.hh"

struct alignas(kCacheLine) FlushRequests {
  std::atomic<u64> requested, completed;
};
extern PerCore<FlushRequests> flush_requests;

void serve_shootdowns();
