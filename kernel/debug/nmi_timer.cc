#include "kernel/debug/nmi_timer.hh"

#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"
#include "kernel/entry/entry.hh"
#include "kernel/time/legacy_clocks.hh"

namespace {

unsigned watchdog_hertz;

void pass_on() {
  for (unsigned core = 1; core < core_count(); core++) {
    if (profiler::wants(core) || watchdog::suspects(core)) apic::send_nmi(core);
  }
}

void sample_or_examine(TrapFrame& frame) {
  if (this_core() == 0) pass_on();
  if (profiler::wants(this_core())) profiler::sample(frame);
  if (watchdog::suspects(this_core())) watchdog::examine(frame);
}

const Hook on_nmi(nmi_hooks, sample_or_examine);

}  // namespace

void nmi_timer::start() {
  watchdog_hertz = watchdog::start() ? 1 : 0;
  if (watchdog_hertz) set_rate(0);
}

void nmi_timer::set_rate(unsigned hertz) {
  set_periodic_timer(hertz ? hertz : watchdog_hertz);
  io_apic::route_isa(kPeriodicTimerLine, kNmiVector);
}
