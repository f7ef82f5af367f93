// Each core's local APIC, which has its timer and interrupts other cores.
#pragma once

#include "kernel/lib/base.hh"

namespace apic {

// As the firmware left it. An Opteron's moves the IDs up, to make room for the I/O APICs'.
u32 boot_core_id();

// x2APIC mode if the firmware hands over in it, if some processor can be reached in no other way,
// if interrupts can be remapped and the firmware does not object, or under a hypervisor.
void choose_mode();
bool is_x2apic();
bool can_reach(u32 apic_id);
void enable_on_this_core();

// Whether that interrupt has reached this core, and waits to be taken.
bool is_pending(u8 vector);
void acknowledge();
void send(unsigned core, u8 vector);
// It may be called from the handler of an NMI.
void send_nmi(unsigned core);

// The two steps that start a processor, at a page in the first megabyte.
void send_init(u32 apic_id);
void send_startup(u32 apic_id, u64 address);

// The timer counts down, and interrupts once at zero. Setting it to zero stops it.
void set_timer(u32 count);
u32 timer_count();
// After the first, it interrupts once the time-stamp counter reaches a value. Zero stops it.
void use_deadlines();
void set_deadline(u64 timestamp);

}  // namespace apic
