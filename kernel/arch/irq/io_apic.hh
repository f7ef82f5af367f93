// The I/O APICs, which turn interrupt lines into messages. All of those go to the boot core.
#pragma once

#include "kernel/lib/base.hh"

namespace io_apic {

// Masks every line but those that raise SMIs, and all of the old 8259 controllers'.
void silence();
void route_isa(unsigned line, u8 vector);

}  // namespace io_apic
