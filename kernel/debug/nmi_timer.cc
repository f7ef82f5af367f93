#include "kernel/debug/nmi_timer.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"
#include "kernel/log/panic.hh"
#include "kernel/time/legacy_clocks.hh"

namespace {

unsigned resting_hertz;

// An NMI between sti and hlt lets an interrupt in ahead of the hlt, which would then sleep through
// the work that the interrupt brought.
void step_over_halt(TrapFrame& frame) {
  constexpr u8 kHalt = 0xf4;
  if (!frame.from_user() && *reinterpret_cast<const u8*>(frame.rip) == kHalt) frame.rip++;
}

void pass_on() {
  for (unsigned core = 1; core < core_count(); core++) {
    if (profiler::wants(core) || watchdog::suspects(core)) apic::send_nmi(core);
  }
}

}  // namespace

extern "C" [[gnu::used]] void handle_nmi(TrapFrame& frame) {
  halt_if_asked();
  count_event(Event::kNmi);
  if (this_core() == 0) pass_on();
  if (profiler::wants(this_core())) profiler::sample(frame);
  if (watchdog::suspects(this_core())) watchdog::examine(frame);
  step_over_halt(frame);
}

void pulse::start() {
  resting_hertz = watchdog::start() ? 1 : 0;
  if (resting_hertz) quicken(0);
}

void pulse::quicken(unsigned hertz) {
  set_periodic_timer(hertz ? hertz : resting_hertz);
  io_apic::route_isa(kPeriodicTimerLine, kNmiVector);
}
