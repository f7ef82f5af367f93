// Every trap comes here from entry.S, and goes on to its handler.
#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/flush_request.hh"
#include "kernel/arch/cpu/gdt.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/entry/entry.hh"
#include "kernel/entry/filtering.hh"
#include "kernel/entry/handlers.hh"
#include "kernel/log/machine_check.hh"
#include "kernel/log/panic.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/sched/tick.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/page_fault.hh"

extern "C" {
extern const u64 trap_entries[256];
void syscall_entry();
long take_no_shortcut(u64, u64, u64, u64, u64, u64);
}

namespace {

bool is_idle() { return running_thread.get() && current_thread().kind == Thread::Kind::kIdle; }

void page_fault(TrapFrame& frame) {
  count_event(Event::kPageFault);
  u64 address;
  asm volatile("mov %%cr2, %0" : "=r"(address));
  frame.from_user() ? handle_user_fault(frame, address) : handle_kernel_fault(frame, address);
}

void exception(TrapFrame& frame) {
  if (frame.vector == kDoubleFaultVector) panic("double fault: did a kernel stack overflow?");
  if (frame.vector == kMachineCheckVector) report_machine_check();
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
  } else {
    handle_device_interrupt(frame.vector);
  }
}

// An NMI between sti and hlt lets an interrupt in ahead of the hlt, which would then sleep through
// the work that the interrupt brought.
void step_over_halt(TrapFrame& frame) {
  constexpr u8 kHalt = 0xf4;
  if (!frame.from_user() && *reinterpret_cast<const u8*>(frame.rip) == kHalt) frame.rip++;
}

[[gnu::noinline]] long enter_watched_call(const TrapFrame& frame) {
  shortcut_limit.set(SYSCALL_TABLE_SIZE);
  Task& task = current_task();
  if (!stop_before_call(task) || (task.call_filters.borrow() && !obey_filters(task)))
    return static_cast<long>(frame.rax);
  return dispatch_syscall(frame);
}

}  // namespace

extern "C" [[gnu::used]] void handle_trap(TrapFrame& frame) {
  constexpr u64 kExceptions = 32;
  if (kSanitized && (frame.from_user() || is_idle())) checker::entered_kernel();
  if (frame.vector == kPageFaultVector) return page_fault(frame);
  if (frame.vector < kExceptions) return exception(frame);
  interrupt(frame);
}

// For a call that the core's limit has kept from its shortcut. The limit stays as it is.
extern "C" [[gnu::used, gnu::flatten]] bool may_take_shortcut(const TrapFrame& frame) {
  return is_plainly_allowed(current_task(), frame);
}

extern "C" [[gnu::used]] long enter_whole_call(const TrapFrame& frame) {
  return shortcut_limit.get() == 0 ? enter_watched_call(frame) : dispatch_syscall(frame);
}

extern "C" [[gnu::used]] void handle_nmi(TrapFrame& frame) {
  halt_if_asked();
  count_event(Event::kNmi);
  count_event(Event::kMsrWrite, 2);  // in entry.S
  nmi_hooks.call(frame);
  step_over_halt(frame);
}

void prepare_entries() {
  prepare_traps(trap_entries, syscall_entry);
  sort_inline_copies();
  start_syscalls(take_no_shortcut);
}
