// The I/O APICs, which turn interrupt lines into messages. All of those go to the boot core.
#pragma once

#include "kernel/lib/base.hh"

namespace io_apic {

// Masks every line but those that raise SMIs, and all of the old 8259 controllers'.
void silence();
void route_isa(unsigned line, u8 vector);
// Interrupts each time that the line becomes active, even if it is meant to give a level. So a line
// that is stuck cannot stall the core. False if the line is in use.
bool route_isa_edges(unsigned line, u8 vector);
void mask_isa(unsigned line);

}  // namespace io_apic
