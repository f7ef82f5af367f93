// Interrupts from devices and from other cores.
#pragma once

#include "kernel/lib/hook.hh"

// Does for another core what request_attention() does for this one.
void interrupt_core(unsigned core);

// At boot: a vector whose interrupts go to `handler`.
u8 claim_interrupt_vector(void (*handler)());
// Calls `handler` for each interrupt on an ISA line.
void route_isa_interrupt(unsigned line, void (*handler)());
// Devices that have a queue for each core all use one vector. These run on the core that it
// reached.
inline HookList<void()> queue_interrupt_hooks;
// Calls the vector's handler, if it has one.
void handle_device_interrupt(u64 vector);

// The vectors that have been claimed follow kFirstDeviceVector. Each core counts the interrupts of
// each, and those of kQueueVector.
unsigned claimed_vectors();
u64 count_interrupts(u8 vector, unsigned core);
std::optional<unsigned> isa_line_of(u8 vector);
