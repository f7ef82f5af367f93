#include "kernel/arch/irq/vectors.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"

namespace {

std::array<void (*)(), kTimerVector - kFirstDeviceVector> device_handlers;
std::array<std::optional<u8>, kTimerVector - kFirstDeviceVector> isa_lines;
unsigned device_count;
PER_CORE PerCore<std::array<u64, kQueueVector + 1 - kFirstDeviceVector>> counts;

}  // namespace

void interrupt_core(unsigned core) { apic::send(core, kWakeVector); }

u8 claim_interrupt_vector(void (*handler)()) {
  if (device_count == device_handlers.size()) panic("out of interrupt vectors");
  device_handlers[device_count] = handler;
  return kFirstDeviceVector + device_count++;
}

void route_isa_interrupt(unsigned line, void (*handler)()) {
  isa_lines[device_count] = line;
  io_apic::route_isa(line, claim_interrupt_vector(handler));
}

void handle_device_interrupt(u64 vector) {
  if (vector != kQueueVector && vector - kFirstDeviceVector >= device_count) return;
  count_event(Event::kDeviceInterrupt);
  (*counts)[vector - kFirstDeviceVector]++;
  if (vector == kQueueVector) return queue_interrupt_hooks.call();
  device_handlers[vector - kFirstDeviceVector]();
}

unsigned claimed_vectors() { return device_count; }

u64 count_interrupts(u8 vector, unsigned core) {
  return counts.on(core)[vector - kFirstDeviceVector];
}

std::optional<unsigned> isa_line_of(u8 vector) { return isa_lines[vector - kFirstDeviceVector]; }
