#include "kernel/arch/cpu/tlb.hh"

#include "kernel/arch/cpu/cpu.hh"

PER_CORE PerCore<FlushRequests> flush_requests;

void serve_shootdowns() {
  FlushRequests& own = *flush_requests;
  // Acquire: pairs with shoot_down(). It comes before the flush, or a request could be lost.
  u64 requested = own.requested.load(acquire);
  if (requested == own.completed.load(relaxed)) return;
  cpu::reload_cr3();
  own.completed.store(requested, release);
}
