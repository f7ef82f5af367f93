#include "kernel/arch/irq/shootdown.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/tlb.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/sync/wait_statistics.hh"

namespace {

// Apart from the FlushRequests, which every spin loop reads.
struct alignas(kCacheLine) Counter {
  std::atomic<u64> value;
};
PER_CORE PerCore<Counter> eventual_requests;
Counter global_requests;
PER_CORE PerCore<u64> eventual_served;

}  // namespace

void shoot_down(const CoreSet& cores) {
  cores.for_each([](unsigned core) {
    flush_requests.on(core).requested.fetch_add(1);
    if (core == this_core()) return;
    count_event(Event::kShootdownSent);
    apic::send(core, kShootdownVector);
  });
  serve_shootdowns();
  cores.for_each([](unsigned core) {
    FlushRequests& theirs = flush_requests.on(core);
    u64 ticket = theirs.requested.load(relaxed);
    // Acquire: pairs with serve_shootdowns().
    spin_while([&] { return theirs.completed.load(acquire) < ticket; });
  });
}

void flush_eventually(unsigned core) { eventual_requests.on(core).value.fetch_add(1); }
void flush_everywhere_eventually() { global_requests.value.fetch_add(1); }

void serve_eventual_flushes() {
  // Acquire: pairs with the two functions above.
  u64 requested = eventual_requests->value.load(acquire) + global_requests.value.load(acquire);
  if (std::exchange(*eventual_served, requested) != requested) paging::flush_tlb();
}
