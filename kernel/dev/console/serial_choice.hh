// Which serial port is the console.
#pragma once

#include "kernel/arch/firmware/registers.hh"

namespace serial {

struct Port {
  Registers registers;
  u8 width = 1;                // of a register, in bytes
  std::optional<u8> isa_line;  // without one it is polled
  u32 speed = 0;               // zero leaves it as the firmware set it
  u32 top_speed = 0;           // at a divisor of one; zero if nobody has said
};

// What the boot option `console` asks for. It has no registers if the option makes no sense.
std::optional<Port> named_port();

// In order of preference: that one, what ACPI's SPCR table names, and ttyS0 if the option named
// nothing. Any of them may have no registers.
std::array<Port, 2> candidate_ports();

}  // namespace serial
