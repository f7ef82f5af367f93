#include "kernel/log/panic.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/lib/panic.hh"
#include "kernel/log/backtrace.hh"
#include "kernel/log/log.hh"

namespace {

std::atomic<bool> halting;

void report_and_halt(const char* format, va_list arguments) {
  // A second panic is on another core, or is a fault in the backtrace. The first gets time to
  // finish.
  if (halt_other_cores()) {
    EmergencyConsole console;
    console.print("\npanic: ");
    console.print_list(format, arguments);
    console.print("\non core %u, in\n", this_core());
    Backtrace::of_caller(1).print(console);
  } else {
    for (u64 start = cpu::timestamp(); cpu::timestamp() - start < u64{1} << 31;) continue;
  }
  constexpr u16 kQemuExitPort = 0xf4;
  cpu::write_port<u8>(kQemuExitPort, 1);
  cpu::halt();
}

const Hook on_panic(panic_hooks, report_and_halt);

}  // namespace

bool halt_other_cores() {
  if (halting.exchange(true)) return false;
  // No broadcast, which would also reach processors that are still in the firmware's code.
  for (unsigned core = 0; core < core_count(); core++) {
    if (core != this_core()) apic::send_nmi(core);
  }
  return true;
}

void halt_if_asked() {
  if (halting.load()) cpu::halt();
}
