#include "kernel/arch/irq/shootdown.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/lib/check.hh"

namespace {

struct alignas(kCacheLine) Mailbox {
  std::atomic<u64> requested, completed;
};
PER_CORE PerCore<Mailbox> mailbox;

// Apart from the mailbox, which every spin loop reads.
struct alignas(kCacheLine) Counter {
  std::atomic<u64> value;
};
PER_CORE PerCore<Counter> eventual_requests;
Counter global_requests;
PER_CORE PerCore<u64> eventual_served;

}  // namespace

void shoot_down(const CoreSet& cores) {
  cores.for_each([](unsigned core) {
    mailbox.on(core).requested.fetch_add(1);
    if (core == this_core()) return;
    count_event(Event::kShootdownSent);
    apic::send(core, kShootdownVector);
  });
  serve_shootdowns();
  cores.for_each([](unsigned core) {
    Mailbox& theirs = mailbox.on(core);
    u64 ticket = theirs.requested.load(relaxed);
    spin_while([&] { return theirs.completed.load(acquire) < ticket; });
  });
}

void serve_shootdowns() {
  Mailbox& own = *mailbox;
  u64 requested = own.requested.load(acquire);  // before the flush, or a request could be lost
  if (requested == own.completed.load(relaxed)) return;
  paging::flush_tlb();
  own.completed.store(requested, release);
}

void flush_eventually(unsigned core) { eventual_requests.on(core).value.fetch_add(1); }
void flush_everywhere_eventually() { global_requests.value.fetch_add(1); }

void serve_eventual_flushes() {
  u64 requested = eventual_requests->value.load(acquire) + global_requests.value.load(acquire);
  if (std::exchange(*eventual_served, requested) != requested) paging::flush_tlb();
}

[[gnu::noinline]] void relax() {
  __builtin_ia32_pause();
  if (kSanitized) checker::spinning();
  serve_shootdowns();
}
