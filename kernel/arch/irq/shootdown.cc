#include "kernel/arch/irq/shootdown.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/sync/wait_statistics.hh"

namespace {

// Apart from the requests that every spin loop reads.
struct alignas(kCacheLine) Counter {
  std::atomic<u64> value;
};
PER_CORE PerCore<Counter> eventual_requests;
Counter global_requests;
PER_CORE PerCore<u64> eventual_served, global_served;

}  // namespace

void shoot_down(const CoreSet& cores, const FlushRequest& request) {
  set_flush_request(request);
  cores.for_each([](unsigned core) {
    ask_to_flush(core);
    if (core == this_core()) return;
    count_event(Event::kShootdownSent);
    apic::send(core, kShootdownVector);
  });
  serve_shootdowns();
  cores.for_each([](unsigned core) { spin_while([core] { return !has_flushed(core); }); });
}

void flush_eventually(unsigned core) { eventual_requests.on(core).value.fetch_add(1); }
void flush_everywhere_eventually() { global_requests.value.fetch_add(1); }

void serve_eventual_flushes() {
  // Acquire: pairs with the two functions above.
  u64 own = eventual_requests->value.load(acquire), global = global_requests.value.load(acquire);
  bool has_own = std::exchange(*eventual_served, own) != own;
  if (std::exchange(*global_served, global) != global) return tlb::flush_everything();
  if (has_own) tlb::flush_all_spaces();
}
