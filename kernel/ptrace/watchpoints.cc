#include "kernel/ptrace/watchpoints.hh"

#include <asm/debugreg.h>
#include <asm/processor-flags.h>
#include <linux/signal.h>

#include "kernel/arch/mmu/user.hh"

namespace {

constexpr unsigned kAccessBits = 3, kPortAccess = 2;

u64 length_of(unsigned condition) {
  switch (condition & ~kAccessBits) {
    case DR_LEN_1: return 1;
    case DR_LEN_2: return 2;
    case DR_LEN_4: return 4;
    default: return 8;
  }
}

void set_control(u64 value) { asm volatile("mov %0, %%dr7" : : "r"(value)); }
// The processor never clears this register.
void clear_status() { asm volatile("mov %0, %%dr6" : : "r"(u64{DR6_RESERVED})); }

u64 take_status() {
  u64 status;
  asm volatile("mov %%dr6, %0" : "=r"(status));
  clear_status();
  return status;
}

}  // namespace

// The kind of access and the length.
unsigned Watchpoints::condition(unsigned slot) const {
  return control_ >> (DR_CONTROL_SHIFT + slot * DR_CONTROL_SIZE) & ((1 << DR_CONTROL_SIZE) - 1);
}

u64 Watchpoints::get(unsigned number) const {
  if (number < kSlots) return addresses_[number];
  return number == DR_STATUS ? causes_ ^ DR6_RESERVED : number == DR_CONTROL ? control_ : 0;
}

Result<> Watchpoints::set(unsigned number, u64 value) {
  Watchpoints changed = *this;
  if (number < kSlots) {
    if (value >= USER_LIMIT) return Error(EINVAL);
    changed.addresses_[number] = value;
  } else if (number == DR_STATUS) {
    changed.causes_ = value ^ DR6_RESERVED;
  } else if (number == DR_CONTROL) {
    changed.control_ = value & ~DR_CONTROL_RESERVED;
  } else {
    return Error(EIO);
  }
  TRY(changed.check_and_enable());
  *this = changed;
  return {};
}

Result<> Watchpoints::check_and_enable() {
  enabled_ = 0;
  for (unsigned slot = 0; slot < kSlots; slot++) {
    if (!(control_ >> slot * DR_ENABLE_SIZE & (DR_LOCAL_ENABLE | DR_GLOBAL_ENABLE))) continue;
    unsigned access = condition(slot) & kAccessBits;
    u64 length = length_of(condition(slot));
    if (access == kPortAccess || (access == DR_RW_EXECUTE && length != 1) ||
        addresses_[slot] % length)
      return Error(EINVAL);
    enabled_ |= 1 << slot;
  }
  return {};
}

// Of what the tracer wrote to the control register, only what has been checked gets there.
void Watchpoints::load_registers() const {
  u64 control = 0;
  for (unsigned slot : SetBits(enabled_)) {
    control |= DR_GLOBAL_ENABLE << slot * DR_ENABLE_SIZE;
    control |= u64{condition(slot)} << (DR_CONTROL_SHIFT + slot * DR_CONTROL_SIZE);
  }
  set_control(0);
  asm volatile("mov %0, %%dr0; mov %1, %%dr1; mov %2, %%dr2; mov %3, %%dr3"
               :
               : "r"(addresses_[0]), "r"(addresses_[1]), "r"(addresses_[2]), "r"(addresses_[3]));
  clear_status();
  set_control(control);
}

int Watchpoints::explain_trap(TrapFrame& frame) {
  u64 status = take_status();
  u64 causes = status & (DR_STEP | enabled_);
  if (!causes && status & DR_TRAP_BITS) {
    set_control(0);
    return 0;
  }
  causes_ = causes;
  // A breakpoint comes before its instruction, which must be allowed to run next time.
  for (unsigned slot : SetBits(causes & DR_TRAP_BITS)) {
    if (condition(slot) == DR_RW_EXECUTE) frame.rflags |= X86_EFLAGS_RF;
  }
  return causes & DR_STEP ? TRAP_TRACE : causes ? TRAP_HWBKPT : TRAP_BRKPT;
}
