#include "kernel/arch/cpu/trap.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/io_apic.hh"
#include "kernel/arch/irq/shootdown.hh"
#include "kernel/arch/mmu/user.hh"

extern "C" const u8 user_access_start[], user_access_end[];
extern "C" void user_access_failed();

namespace {

std::array<void (*)(), kTimerVector - kFirstDeviceVector> device_handlers;
unsigned device_count;

void page_fault(TrapFrame& frame) {
  count_event(Event::kPageFault);
  u64 address;
  asm volatile("mov %%cr2, %0" : "=r"(address));
  if (frame.from_user()) {
    handle_page_fault(frame, address);
    return;
  }

  const u8* code = reinterpret_cast<const u8*>(frame.rip);
  if (code < user_access_start || code >= user_access_end || address >= USER_LIMIT + kPageSize) {
    panic("page fault at 0x%lx, with error code %lx", address, frame.code);
  }
  if (address < USER_LIMIT && handle_page_fault(frame, address)) return;
  frame.rax = frame.rip >= reinterpret_cast<u64>(copy_user_string) ? -1 : 0;
  frame.rip = reinterpret_cast<u64>(user_access_failed);
}

void exception(TrapFrame& frame) {
  if (frame.vector == kDoubleFaultVector) panic("double fault: did a kernel stack overflow?");
  if (frame.vector == kMachineCheckVector) panic("machine check");
  if (!frame.from_user()) panic("exception %lu, with error code %lx", frame.vector, frame.code);
  handle_user_exception(frame);
}

void interrupt(TrapFrame& frame) {
  // The old interrupt controllers, though masked, can raise spurious interrupts too.
  if (frame.vector == kSpuriousVector || frame.vector < kFirstDeviceVector) return;
  apic::acknowledge();
  if (frame.vector == kShootdownVector) {
    count_event(Event::kShootdownInterrupt);
    return serve_shootdowns();
  }

  if (!frame.from_user()) resume_ticking();
  if (frame.vector == kTimerVector) {
    count_event(Event::kTimerInterrupt);
    handle_timer_interrupt(frame);
  } else if (frame.vector == kWakeVector) {
    count_event(Event::kWakeInterrupt);
    request_attention();
  } else if (frame.vector - kFirstDeviceVector < device_count) {
    count_event(Event::kDeviceInterrupt);
    device_handlers[frame.vector - kFirstDeviceVector]();
  }
}

}  // namespace

extern "C" [[gnu::used]] void handle_trap(TrapFrame& frame) {
  constexpr u64 kExceptions = 32;
  if (frame.vector == kPageFaultVector) return page_fault(frame);
  if (frame.vector < kExceptions) return exception(frame);
  interrupt(frame);
}

void interrupt_core(unsigned core) { apic::send(core, kWakeVector); }

u8 claim_interrupt_vector(void (*handler)()) {
  if (device_count == device_handlers.size()) panic("out of interrupt vectors");
  device_handlers[device_count] = handler;
  return kFirstDeviceVector + device_count++;
}

void route_isa_interrupt(unsigned line, void (*handler)()) {
  io_apic::route_isa(line, claim_interrupt_vector(handler));
}
