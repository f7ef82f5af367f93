// Each core's local APIC, which has its timer and interrupts other cores.
#pragma once

#include "kernel/lib/base.hh"

namespace apic {

// Stays in the mode that the firmware chose, unless some processor can be reached only by x2APIC.
void choose_mode();
void enable_on_this_core();
// It works before either of those.
u32 own_id();

void acknowledge();
void send(unsigned core, u8 vector);
void stop_other_cores();

// The two steps that start a processor, at a page in the first megabyte.
void send_init(u32 apic_id);
void send_startup(u32 apic_id, u64 address);

// The timer counts down, and interrupts once at zero. Setting it to zero stops it.
void set_timer(u32 count);
u32 timer_count();

}  // namespace apic
